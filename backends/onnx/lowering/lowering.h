#ifndef FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_
#define FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/backends/onnx/emitter.h"
#include "ferry/core/ops/table.h"

namespace ferry::onnx_backend {

// One primitive to lower. Its arguments have the names of its schema, and the
// tensors among them are already ONNX values.
struct Primitive {
  const Arg& arg(std::string_view name) const;
  // The first argument, whatever its name.
  Value* self() const { return args[0].value(); }
  // Null for None.
  Value* tensor(std::string_view name) const { return arg(name).value(); }
  int64_t integer(std::string_view name) const {
    return arg(name).AsInt().value_or(0);
  }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  const Type& type(size_t i = 0) const { return node.output(i)->type; }
  // Records that ONNX cannot express this, and gives a stand-in for the result.
  Value* Refuse(std::string why) const {
    refusal = std::move(why);
    return self();
  }
  // `variant` ends in a space, if there is one.
  Value* NeedsOpset(int opset, const std::string& variant = "") const {
    return Refuse(variant + "needs opset " + std::to_string(opset) +
                  " or later");
  }

  const Node& node;
  const ops::Operator* row = nullptr;  // Null for control flow and checks.
  std::vector<Arg> args;
  std::vector<bool> is_read;  // For each output.
  mutable std::string refusal;
};

// A rule gives a value, a list of values, or None. If only the first of several
// outputs is read, it may give just that.
struct Lowering {
  OpName primitive;
  Arg (*rule)(Emitter&, const Primitive&);
};

// The parts of the table. Each is defined in the file of its name.
std::span<const Lowering> BitLowerings();
std::span<const Lowering> DetectionLowerings();
std::span<const Lowering> ElementwiseLowerings();
std::span<const Lowering> LayoutLowerings();
std::span<const Lowering> NetworkLowerings();
std::span<const Lowering> QuantizationLowerings();
std::span<const Lowering> QuantizedLayerLowerings();
std::span<const Lowering> SelectionLowerings();
std::span<const Lowering> SignalLowerings();

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_
