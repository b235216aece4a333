#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_TENSOR_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_TENSOR_H_

// The graph has no quantized types. A quantized tensor is therefore a datum
// that holds a tensor of integer codes, and the grid that they count on:
// value = (code - zero_point) * scale.

#include <cstdint>
#include <optional>
#include <utility>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

struct Grid {
  bool per_channel() const { return !axis.is_none(); }
  // Whether there is one scale and one zero point, both known at export.
  bool is_literal() const {
    return scale.arg.AsDouble() && zero_point.arg.AsInt();
  }
  // The scale of a literal grid, in the precision of PyTorch's kernels.
  float step() const { return static_cast<float>(*scale.arg.AsDouble()); }
  int64_t zero() const { return *zero_point.arg.AsInt(); }
  int64_t lowest() const { return LowestInteger(dtype); }
  int64_t highest() const { return HighestInteger(dtype); }
  // The code of a literal grid that is nearest to `value`.
  int64_t CodeFor(double value) const;

  DType dtype = DType::kU8;
  // Numbers or 0-d tensors. With an axis, tensors with an element for each of
  // its slices.
  Datum scale, zero_point, axis;
};

struct Quantized {
  Arg codes;
  Grid grid;
};

// Fails unless the grid's literals are usable.
Datum NewQuantized(Machine& machine, const Quantized& tensor);
// Gives `tensor` another grid, as an in-place operator may.
void SetGrid(Machine& machine, const Datum& tensor, const Grid& grid);
// Fails unless `tensor` is quantized to 8 bits, with integer zero points.
Quantized PartsOfQuantized(Machine& machine, const Datum& tensor);
// The same, but also fails if it has a scale for each channel.
Quantized PerTensorParts(Machine& machine, const Datum& tensor);

Quantized Quantize(Machine& machine, const Arg& values, const Grid& grid);
Arg Dequantize(Machine& machine, const Quantized& tensor);
// Limits a tensor with one scale to the codes that are nearest to two numbers.
// Either may be None.
Arg ClampedCodes(Machine& machine, const Quantized& tensor, const Arg& min,
                 const Arg& max);

// The grid that dynamic quantization chooses for `values`. With
// `reduce_range`, it spreads them over half of the codes.
Grid DynamicGrid(Machine& machine, const Arg& values, DType dtype,
                 bool reduce_range);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_QUANTIZED_TENSOR_H_
