// Primitives that map floats to a grid of integers, and back.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

void CheckGrid(const Call& c) {
  const Val x = c.self(), scale = c.tensor("scale"),
            zero = c.tensor("zero_point");
  const int64_t axis = c.integer("axis"), block = c.integer("block");
  c.Check(IsFloat(scale.dtype()) && IsArithmetic(scale.dtype()),
          "the scale must be a float");
  if (zero) {
    c.builder().RequireEqual(zero.shape(), scale.shape(),
                             "the zero points do not fit the scales");
  }
  if (!c.Check(block == 0 || (block > 0 && axis >= 0 && axis < x.rank()),
               "blocks need a positive size and an axis of the tensor") ||
      scale.rank() == 0 ||
      !c.Check(scale.rank() == x.rank(), "the scales do not fit the tensor")) {
    return;
  }
  for (int64_t i = 0; i < x.rank(); ++i) {
    const bool blocked = block > 0 && i == axis;
    if (!blocked && scale.size(i) == 1) continue;
    c.builder().Require(
        Eq(scale.size(i),
           blocked ? FloorDiv(x.size(i) + (block - 1), block) : x.size(i)),
        "the scales do not fit the tensor");
  }
}

bool HoldsCodes(DType dtype) {
  return IsInteger(dtype) && IsArithmetic(dtype) &&
         (SizeOf(dtype) < 4 || dtype == DType::kI32);
}

std::vector<Type> QuantizedType(const Call& c) {
  const DType dtype = c.tensor("zero_point").dtype();
  const int64_t low = c.integer("low"), high = c.integer("high");
  CheckGrid(c);
  c.Check(IsFloat(c.self().dtype()) && IsArithmetic(c.self().dtype()),
          "only floats can be quantized");
  if (!HoldsCodes(dtype))
    c.builder().Unsupported("codes other than integers of 8, 16 or 32 bits");
  c.Check(LowestInteger(dtype) <= low && low <= high &&
              high <= HighestInteger(dtype),
          "the limits must be in order, and fit the type of the codes");
  return {{dtype, c.self().shape()}};
}

std::vector<Type> DequantizedType(const Call& c) {
  const Val zero = c.tensor("zero_point");
  CheckGrid(c);
  if (!HoldsCodes(c.self().dtype()))
    c.builder().Unsupported("codes other than integers of 8, 16 or 32 bits");
  c.Check(!zero || zero.dtype() == c.self().dtype(),
          "the zero points must have the type of the codes");
  return {{c.tensor("scale").dtype(), c.self().shape()}};
}

// `scale` and `zero_point` have one shape. It is 0-d, or has the rank of `self`
// and on each axis its size or 1. But if `block` is positive, each of them
// serves that many neighbours along `axis`, and the last block may be short.
// Both primitives compute in f32, unless a float is f64.
constexpr OpDef kQuantizationPrimitives[] = {
    // clamp(round(self * (1 / scale)) + zero_point, low, high), with ties to
    // even, in the type of the zero point.
    Primitive("ferry::quantize(Tensor self, Tensor scale, Tensor zero_point, "
              "int axis, int block, int low, int high)",
              QuantizedType),
    // (self - zero_point) * scale, in the type of the scale. The caller
    // promises that codes and zero points fit `bits` bits, with a sign if their
    // type has one.
    Primitive("ferry::dequantize(Tensor self, Tensor scale, "
              "Tensor? zero_point, int axis, int block, int bits)",
              DequantizedType),
};

}  // namespace

std::span<const OpDef> QuantizationPrimitives() {
  return kQuantizationPrimitives;
}

}  // namespace ferry::ops
