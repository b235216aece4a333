#ifndef FERRY_CORE_OPS_ATEN_GRIDS_H_
#define FERRY_CORE_OPS_ATEN_GRIDS_H_

// What the quantization operators of PyTorch and torchao share. Their zero
// points may be of any type, while the primitives need that of the codes.

#include <cstdint>

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// The floats that integer codes stand for: (code - zero) * scale. The shapes
// are those of ferry::quantize, and `zero` may be absent.
struct Grid {
  Val scale, zero;
  int64_t axis = 0, block = 0;
};

// The least and the greatest code.
struct CodeLimits {
  int64_t low, high;
};
CodeLimits LimitsOf(DType dtype);

// The arguments `quant_min` and `quant_max`.
inline CodeLimits GivenLimits(const Call& c) {
  return {c.integer("quant_min"), c.integer("quant_max")};
}
inline DType TypeArgument(const Call& c, std::string_view name,
                          DType fallback) {
  return c.has(name) ? c.arg(name).dtype() : fallback;
}

// A grid for all of `x`, or with a scale for each index on `axis`. The zero
// point may be None. Both keep their types, and a number for a scale is f32.
Grid WholeGrid(const Val& x, const Arg& scale, const Arg& zero);
Grid GridAlong(const Val& x, int64_t axis, const Arg& scale, const Arg& zero);

// Whether the graph shows that `x` holds only whole numbers within the limits.
bool IsKnownWithin(const Val& x, CodeLimits limits);

// clamp(round(x * (1 / scale)) + zero, low, high), as `dtype`.
Val ToCodes(const Val& x, const Grid& grid, CodeLimits limits, DType dtype);
// The same with the zero point added before rounding, which moves ties.
Val ToCodesZeroFirst(const Val& x, const Grid& grid, CodeLimits limits,
                     DType dtype);
// In the type of the scale. `limits` only suggest how many bits to store.
Val FromCodes(const Val& codes, const Grid& grid, CodeLimits limits);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_GRIDS_H_
