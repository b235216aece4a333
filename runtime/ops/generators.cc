// Constants, ranges and random numbers.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

Values RunConstant(Call& c) {
  if (c.node().attributes.size() != 1)
    return c.Fail("it must have exactly one value");
  const auto& [name, value] = *c.node().attributes.begin();
  if (name == "value" || name == "sparse_value") return {value.tensor};
  if (name == "value_int") return {IntScalar(value.ints[0])};
  if (name == "value_ints") return {IntVector(value.ints)};
  if (name == "value_float") return {Scalar(DType::kF32, value.floats[0])};
  if (name != "value_floats") return c.Unsupported(name, " is not supported");
  return {Tensor::FromHost(HostTensor::FromDoubles(
      DType::kF32, {std::ssize(value.floats)}, value.floats))};
}

Values RunConstantOfShape(Call& c) {
  const Tensor value =
      c.Has("value") ? c.attribute("value").tensor : Scalar(DType::kF32, 0);
  if (value.numel() != 1)
    return c.Fail("the value must be one number, but is ", value);
  return {Expand(c, value.Reshaped({}), c.Ints(c.input(0)))};
}

Values RunRange(Call& c) {
  const Tensor &start = c.input(0), &limit = c.input(1), &delta = c.input(2);
  // Where long double has a 64-bit mantissa, it holds every int64.
  const auto read = [&](const Tensor& x) -> long double {
    if (IsFloat(x.dtype)) return c.Double(x);
    return c.Int(x);
  };
  if (read(delta) == 0) return c.Fail("the step is 0");
  const long double steps = (read(limit) - read(start)) / read(delta);
  const double count = IsFloat(start.dtype)
                           ? std::ceil(static_cast<double>(steps))
                           : std::ceil(steps);
  if (!(count < 0x1p62)) return c.Fail("the range has no end");
  const Tensor positions =
      Cast(c, Iota(c, std::max(count, 0.0)),
           IsFloat(start.dtype) ? DType::kF64 : DType::kI64);
  return {
      Cast(c, Add(c, Mul(c, positions, delta.Reshaped({})), start.Reshaped({})),
           start.dtype)};
}

Tensor Draw(Call& c, DType dtype, const Dims& shape, bool normal = false,
            double shift = 0, double scale = 1) {
  if (!IsFloat(dtype) || !IsArithmetic(dtype))
    return c.Fail("cannot draw random ", dtype);
  const uint64_t seed = std::bit_cast<uint64_t>(c.FloatAttribute("seed")) +
                        c.IntAttribute("seed");
  Tensor out = c.New(dtype, shape);
  c.Launch(kernels::Random{out.numel(), c.View(out), c.NextSeed(seed), normal,
                           shift, scale});
  return out;
}

// Also for the operators that take their shape from an input.
template <bool kNormal>
Values RunRandom(Call& c) {
  const Dims& shape =
      c.Has("shape") ? c.attribute("shape").ints : c.input(0).shape;
  const double shift = c.FloatAttribute(kNormal ? "mean" : "low");
  const double scale =
      kNormal ? c.FloatAttribute("scale") : c.FloatAttribute("high") - shift;
  return {Draw(c, c.DTypeAttribute("dtype", c.input(0).dtype), shape, kNormal,
               shift, scale)};
}

Values RunBernoulli(Call& c) {
  const Tensor& chance = c.input(0);
  return {Cast(
      c, Zip(c, BinaryOp::kLess, Draw(c, DType::kF64, chance.shape), chance),
      c.DTypeAttribute("dtype", chance.dtype))};
}

// The largest of the log-probabilities plus Gumbel noise is a fair sample.
Values RunMultinomial(Call& c) {
  const Tensor& x = c.input(0);
  if (x.rank() != 2) return c.Fail(x, " is not a matrix");
  const Tensor uniform =
      Draw(c, DType::kF64, {x.dim(0), c.IntAttribute("sample_size"), x.dim(1)});
  const Tensor noise =
      Map(c, UnaryOp::kLog, Affine(c, Map(c, UnaryOp::kLog, uniform), -1));
  const Tensor picks = ArgReduce(
      c, Sub(c, noise, x.Reshaped(Inserted(x.shape, 1, 1))), 2, false);
  return {Cast(c, picks, c.DTypeAttribute("dtype", DType::kI32))
              .Reshaped(Erased(picks.shape, 2))};
}

Values RunDropout(Call& c) {
  const Tensor& x = c.input(0);
  if (c.Int(c.input(2)) == 0)
    return {x, c.node().has_output(1)
                   ? Expand(c, Scalar(DType::kBool, 1), x.shape)
                   : Tensor()};
  const double ratio = c.Double(Widen(c, c.input(1)), 0.5);
  if (!(ratio >= 0 && ratio < 1)) return c.Fail("the ratio must be in [0, 1)");
  const Tensor kept =
      Zip(c, BinaryOp::kGreaterOrEqual, Draw(c, DType::kF32, x.shape),
          Scalar(DType::kF32, ratio));
  return {
      Cast(c, Mul(c, Affine(c, Widen(c, x), 1 / (1 - ratio)), kept), x.dtype),
      kept};
}

constexpr Operator kGeneratorsOperators[] = {
    {"Bernoulli", RunBernoulli},
    {"Constant", RunConstant},
    {"ConstantOfShape", RunConstantOfShape},
    {"Dropout", RunDropout},
    {"Multinomial", RunMultinomial},
    {"RandomNormal", RunRandom<true>},
    {"RandomNormalLike", RunRandom<true>},
    {"RandomUniform", RunRandom<false>},
    {"RandomUniformLike", RunRandom<false>},
    {"Range", RunRange},
};

}  // namespace

Operators GeneratorOperators() { return kGeneratorsOperators; }

}  // namespace ferry::runtime
