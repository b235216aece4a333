#ifndef FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_
#define FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// One primitive to lower. Its tensor arguments are already ONNX values, and its
// arguments are in the order of its schema.
struct Primitive {
  Value* input(size_t i = 0) const { return args[i].value(); }
  int64_t integer(size_t i) const { return args[i].AsInt().value_or(0); }
  bool flag(size_t i) const { return integer(i) != 0; }
  const Type& type(size_t i = 0) const { return node.output(i)->type; }
  // Records that ONNX cannot express this, and gives a stand-in for the result.
  Value* Refuse(std::string why) const {
    refusal = std::move(why);
    return input();
  }
  // `variant` ends in a space, if there is one.
  Value* NeedsOpset(int opset, const std::string& variant = "") const {
    return Refuse(variant + "needs opset " + std::to_string(opset) +
                  " or later");
  }

  const Node& node;
  std::vector<Arg> args;
  mutable std::string refusal;
};

// A rule gives a value, a list of values, or None.
struct Lowering {
  std::string_view primitive;
  Arg (*rule)(Emitter&, const Primitive&);
};

// The parts of the table. Each is defined in the file of its name.
std::span<const Lowering> AttentionLowerings();
std::span<const Lowering> DetectionLowerings();
std::span<const Lowering> ElementwiseLowerings();
std::span<const Lowering> LayoutLowerings();
std::span<const Lowering> NetworkLowerings();
std::span<const Lowering> NormalizationLowerings();
std::span<const Lowering> RandomLowerings();
std::span<const Lowering> SelectionLowerings();
std::span<const Lowering> SignalLowerings();

Value* MatMul(Emitter& e, Value* a, Value* b, const Shape& shape);
// Zeroes one side of a diagonal of the last two axes.
Value* Triangle(Emitter& e, Value* x, const Expr& diagonal, bool upper);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_LOWERING_LOWERING_H_
