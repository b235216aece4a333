// Bitwise operators on integers, as arithmetic. Those on bools are lowered to
// And, Or, Xor and Not anyway.

#include <bit>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

// A signed type that holds every value of `dtype`, which is not u64.
DType SignedFor(DType dtype) {
  return SizeOf(dtype) < 4 || dtype == DType::kI32 ? DType::kI32 : DType::kI64;
}

Formula Integer(Emitter& e, int64_t value, DType dtype) {
  return {e, e.Constant(HostTensor::FromInts(dtype, {}, {&value, 1}))};
}

// Whether it is one number of the form 0...01...1, and that plus 1 fits too.
bool IsLowMask(const Value& value) {
  const HostTensor* mask = value.constant();
  if (mask == nullptr || mask->numel() != 1) return false;
  const int64_t bits = mask->ToInts()[0];
  return bits > 0 && bits < HighestInteger(SignedFor(value.dtype())) &&
         std::has_single_bit(static_cast<uint64_t>(bits) + 1);
}

// The bits of `x` that `powers` stand for, along a new last axis.
Formula BitsOf(const Formula& x, const Formula& powers) {
  Emitter& e = x.emitter();
  const Formula column(e,
                       e.Reshape(x.value(), Joined(x.value()->shape(), {1})));
  // Division rounds towards zero, so a negative number is inverted first.
  const Formula negative = column < 0,
                plain = Where(negative, -1 - column, column);
  return Equal((plain / powers).Apply(kMod, x.Number(2)), 1)
      .Apply(kXor, negative);
}

Value* CombineBitByBit(Emitter& e, const Match& m) {
  const DType dtype = m.type().dtype, wide = SignedFor(dtype);
  const OpName& op = m.root().Is(kBitwiseAnd)  ? kAnd
                     : m.root().Is(kBitwiseOr) ? kOr
                                               : kXor;
  Dims values(8 * SizeOf(dtype) - (IsUnsigned(dtype) ? 0 : 1));
  for (size_t i = 0; i < values.size(); ++i) values[i] = int64_t{1} << i;
  const Formula a = Formula(e, m["a"]).To(wide),
                b = Formula(e, m["b"]).To(wide), zero = a.Number(0),
                powers(e, e.Constant(HostTensor::FromInts(
                              wide, {std::ssize(values)}, values)));
  const Formula bits = BitsOf(a, powers).Apply(op, BitsOf(b, powers));
  // A running sum, since some runtimes reduce integers in floating point.
  const int64_t last = m.type().rank();
  Value* sums =
      e.Like(kCumSum, {Where(bits, powers, zero).value(), e.Int(last)});
  Formula result(e, e.Op(kGather, {sums, e.Int(values.size() - 1)},
                         {wide, m.type().shape}, {{"axis", last}}));
  if (!IsUnsigned(dtype)) {
    result = result + Where((a < 0).Apply(op, b < 0),
                            Integer(e, LowestInteger(dtype), wide), zero);
  }
  return result.To(dtype).value();
}

Value* BitwiseByArithmetic(Emitter& e, const Match& m) {
  const DType dtype = m.type().dtype, wide = SignedFor(dtype);
  if (m.root().Is(kBitwiseNot)) {
    return (Integer(e, IsUnsigned(dtype) ? HighestInteger(dtype) : -1, wide) -
            Formula(e, m["a"]).To(wide))
        .To(dtype)
        .value();
  }
  for (const auto& [x, mask] :
       {std::pair(m["a"], m["b"]), std::pair(m["b"], m["a"])}) {
    if (!m.root().Is(kBitwiseAnd) || !IsLowMask(*mask)) continue;
    const Formula low = Formula(e, x).To(wide).Apply(
        kMod, Integer(e, mask->constant()->ToInts()[0] + 1, wide));
    return e.Reshape(low.To(dtype).value(), m.type().shape);
  }
  return CombineBitByBit(e, m);
}

}  // namespace

Rows BitwiseRows() {
  return {
      {.name = "bitwise",
       .reason = "BitwiseAnd, BitwiseOr, BitwiseXor and BitwiseNot are missing",
       .pattern =
           Op({kBitwiseAnd, kBitwiseNot, kBitwiseOr, kBitwiseXor},
              {"a", Pattern("b").Optional()})
               .Where([](const Value& y) { return y.dtype() != DType::kU64; }),
       .rewrite = BitwiseByArithmetic,
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
