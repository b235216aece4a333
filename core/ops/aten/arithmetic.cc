// Elementwise arithmetic and rounding.
#include <cmath>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"
#include "ferry/core/ops/promotion.h"

namespace ferry::ops {
namespace {

using enum Promote;

// `alpha` scales an operand in the type of the result.
Val AddScaled(const Call& c, std::string_view op, const Arg& a, const Arg& b) {
  if (c.arg("alpha").AsDouble() == 1) return c.builder().Call(op, {a, b});
  const DType dtype = CommonType({{a, b}});
  const Val scaled = c.builder().Tensor(b, dtype).Widened() * c.arg("alpha");
  return c.builder().Call(op, {a, scaled}).To(dtype);
}

Val Remainder(const Val& a, const Val& b) {
  if (!IsFloat(a.dtype())) return a.Call("ferry::modulo", {b});
  const Val rest = a.Call("fmod", {b});
  return Where(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
}

Val FloorDivide(const Call& c) {
  const Val a = c.self(), b = c.tensor("other");
  if (!IsFloat(a.dtype())) return Quotient(a - Remainder(a, b), b);
  // floor(a / b) would give 1 // 0.1 as 10, where Python gives 9.
  const Val rest = a.Call("fmod", {b});
  const Val wrapped = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
  const Val whole = ((a - rest) / b).Call("round") - wrapped.To(a.dtype());
  return Where(Equal(b, 0), a / b, whole);
}

Val Divide(const Call& c) {
  Builder& b = c.builder();
  const Arg &x = c.arg("self"), &y = c.arg("other");
  if (!c.has("rounding_mode")) return b.Call("ferry::div", {x, y});
  if (c.text("rounding_mode") == "floor") return b.Call("floor_divide", {x, y});
  c.Check(c.text("rounding_mode") == "trunc", "unknown rounding mode");
  if (!IsFloat(CommonType({{x, y}}))) return b.Call("ferry::quotient", {x, y});
  return b.Call("ferry::div", {x, y}).Call("trunc");
}

Val OnFloats(const Call& c, std::string_view op) {
  return IsFloat(c.self().dtype()) ? c.self().Call(op) : c.self();
}

Val Round(const Call& c) {
  const int64_t decimals = c.integer("decimals");
  if (decimals == 0) return OnFloats(c, "ferry::round");
  const double scale = std::pow(10.0, std::fabs(static_cast<double>(decimals)));
  const Val x = c.self().Widened();
  return (decimals > 0 ? (x * scale).Call("round") / scale
                       : (x / scale).Call("round") * scale)
      .To(c.self().dtype());
}

Val ClampBetween(const Call& c) {
  std::vector<Arg> operands = {c.arg("self")};
  for (const char* name : {"min", "max"}) {
    if (c.has(name)) operands.push_back(c.arg(name));
  }
  c.Check(operands.size() > 1, "it needs at least one bound");
  const DType dtype = CommonType(operands);
  const auto is_literal = [&](const char* name) {
    return !c.has(name) || !std::isnan(c.arg(name).AsDouble().value_or(kNaN));
  };
  const auto bound = [&](const char* name) {
    return c.has(name) ? Arg(c.builder().Tensor(c.arg(name), dtype)) : Arg();
  };
  Val x = c.self().To(dtype);
  if (is_literal("min") && is_literal("max")) {
    return x.Call("ferry::clip", {bound("min"), bound("max")});
  }
  if (c.has("min")) x = Maximum(x, bound("min"));
  return c.has("max") ? Minimum(x, bound("max")) : x;
}

Val Lerp(const Call& c) {
  const Val start = c.self(), end = c.tensor("end"),
            weight = c.tensor("weight");
  const Val gap = end - start;
  return Where(Abs(weight) < 0.5, start + weight * gap,
               end - gap * (1 - weight));
}

// 2 to the power of each count, or 0 where a shift would leave no bits.
Val PowerOfTwo(const Val& count) {
  const int64_t bits = 8 * SizeOf(count.dtype());
  Dims powers(bits + 1, 0);
  for (int64_t i = 0; i < bits; ++i)
    powers[i] = static_cast<int64_t>(uint64_t{1} << i);
  const Val table = count.builder().Constant(
      HostTensor::FromInts(DType::kI64, {bits + 1}, powers));
  return table.Take(
      0, Where(count < 0, bits, Minimum(count.To(DType::kI64), bits)));
}

Val ShiftRight(const Call& c) {
  const Val x = c.self().To(DType::kI64), power = PowerOfTwo(c.tensor("other"));
  const Val shifted = x.Call("floor_divide", {Maximum(power, 1)});
  return Where(power > 0, shifted, -(x < 0).To(DType::kI64))
      .To(c.self().dtype());
}

// Euclid's algorithm, which takes at most 92 steps on 64 bits.
Val Gcd(const Call& c) {
  c.Check(IsInteger(c.self().dtype()), "it is only defined for integers");
  const Shape shape =
      c.builder().Broadcast(c.self().shape(), c.tensor(1).shape());
  const auto magnitude = [&](size_t i) {
    return Abs(c.tensor(i).To(DType::kI64)).Expand(shape);
  };
  return Iterate(
             93, {magnitude(0), magnitude(1)},
             [](const Val&, const State& pair) -> State {
               const Val done = Equal(pair[1], 0);
               return {Where(done, pair[0], pair[1]),
                       Remainder(pair[0], Where(done, 1, pair[1]))};
             },
             [](const State& pair) { return pair[1].Call("any"); })[0]
      .To(c.self().dtype());
}

constexpr OpDef kArithmeticOps[] = {
    Composite("add(Tensor self, Tensor other, Scalar alpha=1)",
              "f32[2,3], f32[3]; i64[3], f32[3], alpha=2.5; bool[4], bool[4]; "
              "f16[3], bf16[3]; i32[3], 1; u8[3], 255; c64[2,3], f64[3]",
              [](const Call& c) {
                return AddScaled(c, "ferry::add", c.arg(0), c.arg(1));
              }),
    Composite("sub|subtract(Tensor self, Tensor other, Scalar alpha=1)",
              "f32[2,3], 1; i64[3], i64[3], alpha=2",
              [](const Call& c) {
                return AddScaled(c, "ferry::sub", c.arg(0), c.arg(1));
              }),
    Composite("rsub(Tensor self, Tensor other, Scalar alpha=1)",
              "i64[3], 0.5; f32[3], 1, 2",
              [](const Call& c) {
                return AddScaled(c, "ferry::sub", c.arg(1), c.arg(0));
              }),
    Composite("div|divide|true_divide(Tensor self, Tensor other, *, "
              "str? rounding_mode=None)",
              "i64[3], 2; c64[3], c64[3]; f32[3], f32[3]; "
              "i64[5], -2, rounding_mode=\"trunc\"; "
              "f32[5], 0.3, rounding_mode=\"trunc\"; "
              "i32[5], -2, rounding_mode=\"floor\"",
              Divide),
    Arithmetic(kCommon, "floor_divide(Tensor self, Tensor other)",
               "i64[5], 3; f32[4]{1,-7,7,2}, f32[4]{0.1,2,-2,0}", FloorDivide),
    Arithmetic(kCommon, "remainder(Tensor self, Tensor other)",
               "i64[5], -3; f32[5], 0.75; i64[5], -2.5",
               [](const Call& c) { return Remainder(c.self(), c.tensor(1)); }),
    Composite("square(Tensor self)", "f32[3]; i64[3]",
              [](const Call& c) { return c.self() * c.self() * 1; }),
    Arithmetic(kFloat, "rsqrt(Tensor self)", "f32[4]; f16[3]",
               [](const Call& c) { return Sqrt(c.self()).Call("reciprocal"); }),
    Composite("float_power(Tensor self, Tensor exponent)", "f32[3], 2",
              [](const Call& c) {
                return Power(c.self().To(DType::kF64),
                             c.tensor(1).To(DType::kF64));
              }),
    Arithmetic(kCommon,
               "addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, "
               "Scalar value=1)",
               "f32[3], f32[2,3], f32[3], value=0.5",
               [](const Call& c) {
                 return c.self() + c.tensor(1) * c.arg("value") * c.tensor(2);
               }),
    Arithmetic(kFloat,
               "addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, "
               "Scalar value=1)",
               "f32[3], f32[2,3], f32[3], value=2",
               [](const Call& c) {
                 return c.self() + c.tensor(1) * c.arg("value") / c.tensor(2);
               }),
    Arithmetic(kFloat, "lerp(Tensor self, Tensor end, Tensor weight)",
               "f32[3], f32[3], 0.25; f32[3], f32[3], f32[3]", Lerp),

    Composite("floor(Tensor self)", "f32[5]; i64[2]",
              [](const Call& c) { return OnFloats(c, "ferry::floor"); }),
    Composite("ceil(Tensor self)", "f32[5]",
              [](const Call& c) { return OnFloats(c, "ferry::ceil"); }),
    Composite("round|special_round(Tensor self, *, int decimals=0)",
              "f32[4]{0.5,1.5,-2.5,2.6}; f32[4], decimals=1", Round),
    Composite("trunc|fix(Tensor self)", "f32[5]; i64[2]",
              [](const Call& c) {
                const Val x = c.self();
                return IsFloat(x.dtype())
                           ? Where(x < 0, x.Call("ceil"), Floor(x))
                           : x;
              }),
    Composite("frac(Tensor self)", "f32[5]",
              [](const Call& c) { return c.self() - c.self().Call("trunc"); }),
    Composite(
        "clamp|clip|clamp_min(Tensor self, Tensor? min=None, Tensor? max=None)",
        "f32[5], -1, 0.5; i64[5], 0.5; f32[5], 1, -1; f32[4], f32[4], f32[]; "
        "i64[4]{2147483649,-3,4294967295,5}, 0; f64[3], -1, 1; "
        "f32[3]{nan,-inf,inf}, None, 1; clamp_min: f32[3]{nan,-inf,inf}, 0",
        ClampBetween),
    Composite("clamp_max(Tensor self, Tensor max)", "i64[5], 1", ClampBetween),

    Arithmetic(kCommon,
               "bitwise_left_shift|__lshift__(Tensor self, Tensor other)",
               "i64[4], 3; i8[3], i8[3]{1,6,9}",
               [](const Call& c) {
                 return (c.self().To(DType::kI64) * PowerOfTwo(c.tensor(1)))
                     .To(c.self().dtype());
               }),
    Arithmetic(kCommon,
               "bitwise_right_shift|__rshift__(Tensor self, Tensor other)",
               "i64[4], 1; i32[3]{-9,9,-9}, i32[3]{2,40,40}", ShiftRight),
    Arithmetic(kCommon, "gcd(Tensor self, Tensor other)",
               "i64[4]{12,-18,0,0}, i64[4]{18,27,5,0}; i32[2,2], i32[2]", Gcd),
    Arithmetic(kCommon, "lcm(Tensor self, Tensor other)",
               "i64[3]{4,-6,0}, i64[3]{6,9,0}",
               [](const Call& c) {
                 return Abs(Quotient(c.self(), Maximum(Gcd(c), 1)) *
                            c.tensor(1));
               }),
};

}  // namespace

std::span<const OpDef> ArithmeticOps() { return kArithmeticOps; }

}  // namespace ferry::ops
