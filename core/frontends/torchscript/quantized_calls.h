#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_CALLS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_CALLS_H_

// The operators of quantized models. Most become a float operator between a
// dequantization and a quantization, which is the form that runtimes fuse.

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/packed_parameters.h"
#include "ferry/core/frontends/torchscript/quantized_tensor.h"

namespace ferry::torchscript {

struct QuantizedCall {
  Arg Aten(std::string_view op, std::vector<Arg> operands) const {
    return machine.Emit(absl::StrCat("aten::", op), std::move(operands));
  }
  Arg arg(size_t index, const Arg& fallback = {}) const {
    return args[index].is_none() ? fallback : machine.ToArg(args[index]);
  }
  bool flag(size_t index) const {
    return !args[index].is_none() && machine.Fixed(args[index]) != 0;
  }
  // The argument, which has one scale.
  Quantized quantized(size_t index) const {
    return PerTensorParts(machine, args[index]);
  }
  Arg dequantized(size_t index) const {
    return Dequantize(machine, quantized(index));
  }
  // The grid whose scale and zero point are the arguments from `index` on, in
  // the type of the first argument.
  Grid grid(size_t index) const {
    return {quantized(0).grid.dtype, args[index], args[index + 1]};
  }
  Datum Give(const Arg& values, const Grid& grid) const {
    return NewQuantized(machine, Quantize(machine, values, grid));
  }

  Machine& machine;
  std::string_view name;  // Without its namespace.
  const Arguments& args;
};

struct QuantizedRule {
  std::string_view names;  // Separated by spaces.
  Datum (*call)(const QuantizedCall&);
};

// Each table is defined in the file of its name. The first is for the ordinary
// operators, where their first argument is quantized. The others give names
// outside `quantized::` with their namespace.
std::span<const QuantizedRule> QuantizedMethods();
std::span<const QuantizedRule> QuantizedFunctions();
std::span<const QuantizedRule> QuantizedLayers();
std::span<const QuantizedRule> QuantizedRecurrence();

// A linear layer on floats, which it quantizes by their own range.
Arg DynamicLinear(Machine& machine, const Arg& x, const PackedLayer& layer,
                  bool reduce_range);
// A constant that is named after the current module.
Arg LayerConstant(Machine& machine, const HostTensor& tensor,
                  std::string_view name);

// Nothing if the operator, such as aten::relu, has no quantized meaning for
// these arguments.
std::optional<Datum> CallOnQuantized(Machine& machine, std::string_view op,
                                     const Arguments& args);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_CALLS_H_
