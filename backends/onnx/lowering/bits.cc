// ONNX cannot reinterpret bits in the opsets that Ferry writes, so a number is
// taken apart, and put together again, with exact arithmetic.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/builder.h"

namespace ferry::onnx_backend {
namespace {

// An IEEE 754 format.
struct FloatFormat {
  static std::optional<FloatFormat> Of(DType dtype) {
    if (dtype == DType::kF64) return FloatFormat{11, 52, DType::kF64};
    if (dtype == DType::kF32) return FloatFormat{8, 23};
    if (dtype == DType::kBF16) return FloatFormat{8, 7};
    if (dtype == DType::kF16) return FloatFormat{5, 10};
    if (dtype == DType::kF8E5M2) return FloatFormat{5, 2};
    if (dtype == DType::kF8E4M3) return FloatFormat{4, 3, DType::kF32, false};
    return std::nullopt;
  }

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  // The exponent field of the largest numbers.
  int top() const { return 2 * bias() + (has_infinity ? 0 : 1); }
  // The bits of 1 in the exponent field.
  int64_t unit() const { return int64_t{1} << fraction_bits; }
  int64_t infinity() const { return (top() + 1) * unit(); }
  int64_t nan() const { return infinity() + (has_infinity ? unit() / 2 : -1); }
  int64_t sign() const {
    return static_cast<int64_t>(~uint64_t{0}
                                << (exponent_bits + fraction_bits));
  }

  int exponent_bits, fraction_bits;
  DType wide = DType::kF32;  // Holds every number of the format.
  bool has_infinity = true;
};

// The bits of an element are held as the signed integer that has them, in i64.
class BitArithmetic {
 public:
  explicit BitArithmetic(Emitter& e) : e_(e) {}

  Value* BitsOf(Value* x) {
    if (const auto format = FloatFormat::Of(x->dtype()))
      return Encode(e_.Cast(x, format->wide), *format);
    Value* number = e_.Cast(x, DType::kI64);
    return IsUnsigned(x->dtype()) && SizeOf(x->dtype()) < 8
               ? Signed(number, SizeOf(x->dtype()))
               : number;
  }

  Value* FromBits(Value* bits, DType dtype) {
    if (const auto format = FloatFormat::Of(dtype)) {
      Value* number = Decode(bits, *format);
      return dtype == DType::kF8E5M2
                 ? e_.Op(kCast, {number}, {dtype, number->shape()},
                         {{"to", dtype}, {"saturate", 0}})
                 : e_.Cast(number, dtype);
    }
    return e_.Cast(IsUnsigned(dtype) && SizeOf(dtype) < 8
                       ? Low(bits, Span(SizeOf(dtype)))
                       : bits,
                   dtype);
  }

  // The least significant part comes first.
  Value* SplitElements(Value* bits, int64_t count, int64_t bytes,
                       const Shape& shape) {
    std::vector<Arg> parts;
    const Shape outer = bits->shape();
    bits = e_.Reshape(bits, Joined(outer, {1}));
    for (int64_t i = 1; i < count; ++i) {
      Value* low = Low(bits, Span(bytes));
      parts.emplace_back(Signed(low, bytes));
      bits = e_.Zip(kDiv, e_.Zip(kSub, bits, low), e_.Int(Span(bytes)));
    }
    parts.emplace_back(bits);
    return e_.Reshape(
        e_.Multi(kConcat, parts, {{DType::kI64, Joined(outer, {count})}},
                 {{"axis", outer.size()}})[0],
        shape);
  }

  Value* JoinElements(Value* bits, int64_t count, int64_t bytes,
                      const Shape& shape) {
    const std::vector<Value*> parts =
        e_.Split(e_.Reshape(bits, Joined(shape, {count})), std::ssize(shape),
                 Shape(count, 1));
    Value* whole = parts.back();
    for (int64_t i = count - 1; i-- > 0;) {
      whole = e_.Zip(kAdd, e_.Zip(kMul, whole, e_.Int(Span(bytes))),
                     Low(parts[i], Span(bytes)));
    }
    return e_.Reshape(whole, shape);
  }

 private:
  static int64_t Span(int64_t bytes) { return int64_t{1} << (8 * bytes); }

  Value* Low(Value* x, int64_t span) {
    return e_.Like(kMod, {x, e_.Int(span)});
  }
  Value* Less(Value* a, Value* b) { return e_.Zip(kLess, a, b); }
  Value* If(Value* flag, int64_t amount) {
    return e_.Zip(kMul, e_.Cast(flag, DType::kI64), e_.Int(amount));
  }
  Value* Signed(Value* x, int64_t bytes) {
    return e_.Zip(kSub, x,
                  If(Less(e_.Int(Span(bytes) / 2 - 1), x), Span(bytes)));
  }

  // 2 to the power of each exponent field. Pow need not be exact.
  Value* PowerAt(Value* field, const FloatFormat& format) {
    std::vector<double> powers(format.top() + 2);
    for (int i = 0; i < std::ssize(powers); ++i)
      powers[i] = std::ldexp(1, std::clamp(i, 1, format.top()) - format.bias());
    return e_.Op(kGather,
                 {e_.Constant(HostTensor::FromDoubles(
                      format.wide, {std::ssize(powers)}, powers)),
                  field},
                 {format.wide, field->shape()});
  }

  // Every NaN becomes the positive quiet one.
  Value* Encode(Value* x, const FloatFormat& format) {
    const auto real = [&](double value) {
      return e_.Scalar(value, format.wide);
    };
    Value *size = e_.Like(kAbs, {x}), *nan = e_.Test(kIsNaN, {x});
    Value* finite = Less(size, real(std::numeric_limits<double>::infinity()));
    size = e_.Where(finite, size, real(0));
    // The logarithm finds the exponent, or the one above it.
    Value* smallest = real(std::ldexp(1, 1 - format.bias()));
    Value* guess = e_.Zip(
        kAdd,
        e_.Zip(kMul,
               e_.Like(kLog, {e_.Where(Less(size, smallest), smallest, size)}),
               real(1 / std::log(2))),
        real(format.bias() + 0.5));
    Value* field = e_.Cast(
        e_.Where(Less(guess, real(format.top())), guess, real(format.top())),
        DType::kI64);
    field = e_.Zip(kSub, field,
                   If(e_.Zip(kAnd, Less(size, PowerAt(field, format)),
                             Less(e_.Int(1), field)),
                      1));
    // The leading 1 of a normal number makes up the missing 1 of the field.
    Value* digits =
        e_.Cast(e_.Zip(kMul, e_.Zip(kDiv, size, PowerAt(field, format)),
                       real(static_cast<double>(format.unit()))),
                DType::kI64);
    Value* bits = e_.Zip(
        kAdd,
        e_.Zip(kMul, e_.Zip(kSub, field, e_.Int(1)), e_.Int(format.unit())),
        digits);
    bits = e_.Where(
        finite, bits,
        e_.Where(nan, e_.Int(format.nan()), e_.Int(format.infinity())));
    // Only its reciprocal tells the sign of a zero.
    Value* negative =
        e_.Zip(kOr, Less(x, real(0)), Less(e_.Zip(kDiv, real(1), x), real(0)));
    return e_.Zip(kAdd, bits, If(negative, format.sign()));
  }

  Value* Decode(Value* bits, const FloatFormat& format) {
    const auto real = [&](double value) {
      return e_.Scalar(value, format.wide);
    };
    Value* negative = Less(bits, e_.Int(0));
    bits = e_.Zip(kSub, bits, If(negative, format.sign()));
    Value* field = e_.Zip(kDiv, bits, e_.Int(format.unit()));
    Value* digits = e_.Zip(kAdd, Low(bits, format.unit()),
                           If(Less(e_.Int(0), field), format.unit()));
    Value* size = e_.Zip(kMul,
                         e_.Zip(kMul, e_.Cast(digits, format.wide),
                                real(1 / static_cast<double>(format.unit()))),
                         PowerAt(field, format));
    Value* special = real(std::numeric_limits<double>::quiet_NaN());
    if (format.has_infinity) {
      special = e_.Where(Less(e_.Int(format.infinity()), bits), special,
                         real(std::numeric_limits<double>::infinity()));
    }
    size =
        e_.Where(Less(bits, e_.Int(std::min(format.infinity(), format.nan()))),
                 size, special);
    // A product keeps the sign of a zero, which Where may lose.
    return e_.Zip(kMul, size, e_.Where(negative, real(-1), real(1)));
  }

  Emitter& e_;
};

// Whether elements of `x` may be bits of another type that were only moved.
// They are then no numbers, and those that look like a NaN would be lost.
bool HoldsForeignBits(const Value* x) {
  absl::flat_hash_set<const Value*> seen;
  for (std::vector<const Value*> pending = {x}; !pending.empty();) {
    const Node* node = pending.back()->producer;
    pending.pop_back();
    if (node == nullptr) continue;
    if (node->Is("ferry::bitcast")) return true;
    if (!ops::IsView(*node) && node->regions.empty() &&
        !IsOneOf(node->op, {"aten::where", "ferry::cat", "ferry::copy",
                            "ferry::flip", "ferry::gather", "ferry::gather_nd",
                            "ferry::pad", "ferry::scatter", "ferry::scatter_nd",
                            "ferry::take", "ferry::tile", "ferry::triangle"}))
      continue;
    const auto follow = [&](const Value* operand) {
      if (operand->dtype() == x->dtype() && seen.insert(operand).second)
        pending.push_back(operand);
    };
    node->ForEachOperand(follow);
    for (const Block& region : node->regions)
      std::ranges::for_each(region.results, follow);
  }
  return false;
}

Arg Bitcast(Emitter& e, const Primitive& p) {
  const DType from = p.self()->dtype(), to = p.type().dtype;
  const Shape& shape = p.type().shape;
  if (from == to) return p.self();
  if (const HostTensor* weight = p.self()->constant();
      weight != nullptr && StaticDims(shape) && to != DType::kBool) {
    const Dims dims = *StaticDims(shape);
    return e.Constant(*HostTensor::View(to, dims, DenseStrides(dims), 0,
                                        weight->Dense().bytes()));
  }
  for (const DType dtype : {from, to}) {
    if (!IsArithmetic(dtype) && !FloatFormat::Of(dtype))
      return p.Refuse(absl::StrCat("is not supported for the type ", dtype));
  }
  if (IsFloat(from) && HoldsForeignBits(p.node.input())) {
    return p.Refuse(
        "is not supported for floats that are another type's bits, since ONNX "
        "cannot tell NaNs apart; move the bits in an integer type");
  }
  BitArithmetic arithmetic(e);
  Value* bits = arithmetic.BitsOf(p.self());
  const int64_t wide = SizeOf(from), narrow = SizeOf(to);
  if (wide > narrow)
    bits = arithmetic.SplitElements(bits, wide / narrow, narrow, shape);
  if (wide < narrow)
    bits = arithmetic.JoinElements(bits, narrow / wide, wide, shape);
  return arithmetic.FromBits(bits, to);
}

constexpr Lowering kBitLowerings[] = {{"ferry::bitcast", Bitcast}};

}  // namespace

std::span<const Lowering> BitLowerings() { return kBitLowerings; }

}  // namespace ferry::onnx_backend
