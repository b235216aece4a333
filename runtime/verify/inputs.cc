#include "ferry/runtime/verify/inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ferry/core/ir/bindings.h"

namespace ferry::verify {
namespace {

HostTensor MakeUpInput(const Program& program, const Value& input,
                       const SizeOfExpr& size_of, std::mt19937_64& bits) {
  if (IsSizeInput(program, input)) {
    const int64_t size = size_of(Expr::Symbol(input.name));
    return HostTensor::FromInts(input.dtype(), {}, {&size, 1});
  }
  const Dims shape = ShapeAt(input, size_of);
  if (!IsArithmetic(input.dtype()))
    return BroadcastZeros(input.dtype(), shape).Copy();
  std::vector<double> values(*CountElements(shape));
  for (double& value : values) {
    value = IsFloat(input.dtype()) ? 4 * Uniform(bits) - 2
                                   : std::round(Uniform(bits));
  }
  return HostTensor::FromDoubles(input.dtype(), shape, values);
}

// Repeats or drops elements evenly along each axis. `x` is not empty.
HostTensor Stretched(const HostTensor& x, const Dims& shape) {
  HostTensor result = HostTensor::Uninitialized(x.dtype(), shape);
  const int64_t size = SizeOf(x.dtype());
  for (int64_t i = 0, count = result.numel(); i < count; ++i) {
    int64_t offset = 0, rest = i;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      offset += rest % shape[axis] * x.shape()[axis] / shape[axis] *
                x.strides()[axis];
    }
    std::copy_n(x.bytes().data() + offset * size, size,
                result.bytes().mutable_data() + i * size);
  }
  return result;
}

bool IsConstant(const std::vector<double>& values) {
  return values.size() > 1 && std::isfinite(values[0]) &&
         std::ranges::count(values, values[0]) == std::ssize(values);
}

// Stays within the example's range. Masks and whole numbers stay as they are.
HostTensor MixedWithExample(const HostTensor& x, const HostTensor& example,
                            std::mt19937_64& bits) {
  constexpr double kMaskSize = 1e4;
  const std::vector<double> pool = example.ToDoubles();
  const auto ordinary = [](double value) {
    return std::fabs(value) < kMaskSize;
  };
  const bool constant = IsConstant(pool),
             whole = std::ranges::all_of(
                 pool, [](double value) { return value == std::floor(value); });
  if (whole && !constant) return x;
  std::vector<double> values = x.ToDoubles();
  for (double& value : values) {
    const double other = constant ? value + 2 : pool[bits() % pool.size()];
    if (ordinary(value) && ordinary(other))
      value += (other - value) * Uniform(bits) / 2;
  }
  return HostTensor::FromDoubles(x.dtype(), x.shape(), values);
}

// Of the dynamic ones, and at least 1.
int64_t ShortestAxis(const Program& program, const SizeOfExpr& size_of) {
  int64_t shortest = INT32_MAX;
  for (const auto& input : program.graph.params) {
    for (const Expr& size : input->shape()) {
      if (!size.is_constant())
        shortest = std::clamp<int64_t>(size_of(size), 1, shortest);
    }
  }
  return shortest;
}

HostTensor ClampedToValidIndices(const HostTensor& x, int64_t shortest,
                                 int caution) {
  Dims values = x.ToInts();
  for (int64_t& value : values) {
    value = caution == 1   ? std::clamp(value, -shortest, shortest)
            : caution == 2 ? std::clamp(value, -shortest, shortest - 1)
                           : 0;
  }
  return HostTensor::FromInts(x.dtype(), x.shape(), values);
}

constexpr Variation kVariations[] = {
    {"negated", [](double x) { return -x; }},
    {"positive", [](double x) { return std::fabs(x) + 1; }},
    {"negative", [](double x) { return -std::fabs(x) - 1; }},
    {"times 100", [](double x) { return 100 * x; }, nullptr, true},
    {"times -100", [](double x) { return -100 * x; }, nullptr, true},
    {"times 0.01", [](double x) { return x / 100; }},
    {"large and positive", [](double x) { return 1000 * (std::fabs(x) + 1); },
     nullptr, true},
    {"large and negative", [](double x) { return -1000 * (std::fabs(x) + 1); },
     nullptr, true},
    {"integers 0", nullptr, [](double) { return 0.0; }},
    {"integers 1", nullptr, [](double) { return 1.0; }},
    {"integers negated", nullptr, [](double x) { return -x; }},
    {"integers times 100", nullptr, [](double x) { return 100 * x; }, true},
    {"floats 0", [](double) { return 0.0; }},
};

}  // namespace

double Uniform(std::mt19937_64& bits) { return std::ldexp(bits() >> 11, -53); }

Dims ShapeAt(const Value& input, const SizeOfExpr& size_of) {
  Dims shape;
  for (const Expr& size : input.shape()) shape.push_back(size_of(size));
  return shape;
}

HostTensor BroadcastZeros(DType dtype, const Dims& shape) {
  const HostTensor zero = HostTensor::Uninitialized(dtype, {});
  std::fill_n(zero.bytes().mutable_data(), zero.byte_size(), 0);
  return zero.Expand(shape);
}

Inputs MakeUpInputs(const Program& program, const SizeOfExpr& size_of) {
  std::mt19937_64 bits;  // NOLINT(bugprone-random-generator-seed)
  Inputs inputs;
  for (const auto& input : program.graph.params)
    inputs.push_back(MakeUpInput(program, *input, size_of, bits));
  return inputs;
}

HostTensor Resized(const Program& program, const Inputs& example, size_t input,
                   const SizeOfExpr& size_of, int caution) {
  const Value& param = *program.graph.params[input];
  const Dims shape = ShapeAt(param, size_of);
  std::mt19937_64 bits(input + *CountElements(shape));
  if (IsSizeInput(program, param) || example[input].numel() == 0)
    return MakeUpInput(program, param, size_of, bits);
  HostTensor x = Stretched(example[input], shape);
  if (IsInteger(x.dtype()) && caution > 0)
    return ClampedToValidIndices(x, ShortestAxis(program, size_of), caution);
  if (IsFloat(x.dtype()) && IsArithmetic(x.dtype()) && caution == 0)
    return MixedWithExample(x, example[input], bits);
  return x;
}

Inputs Resized(const Program& program, const Inputs& example,
               const SizeOfExpr& size_of, int caution) {
  Inputs inputs;
  for (size_t i = 0; i < example.size(); ++i)
    inputs.push_back(Resized(program, example, i, size_of, caution));
  return inputs;
}

std::span<const Variation> Variations() { return kVariations; }

Inputs Varied(const Program& program, Inputs inputs,
              const Variation& variation) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    HostTensor& x = inputs[i];
    const auto change =
        IsFloat(x.dtype()) ? variation.on_float : variation.on_integer;
    if (change == nullptr || !IsArithmetic(x.dtype()) ||
        IsSizeInput(program, *program.graph.params[i])) {
      continue;
    }
    std::vector<double> values = x.ToDoubles();
    std::ranges::transform(values, values.begin(), change);
    x = HostTensor::FromDoubles(x.dtype(), x.shape(), values);
  }
  return inputs;
}

}  // namespace ferry::verify
