#include "ferry/runtime/verify/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "ferry/core/eval/kernel.h"

namespace ferry::verify {
namespace {

using eval::Invocation;

// In units of roundoff, and three times what is usual: a close decision, such
// as the choice of an expert, must go the other way here if it can in the
// export. A 16-bit result is computed in f32 and rounded once.
constexpr double kExaggeration = 3;
constexpr double kFunctionError = 4 * kExaggeration,
                 kSumError = 8 * kExaggeration, kHalfError = kExaggeration;
// A larger weight is not copied in order to disturb it.
constexpr int64_t kMaxOperandElements = 1 << 24;

constexpr OpName kProducts[] = {
    "ferry::attention", "ferry::conv",   "ferry::conv_transpose",
    "ferry::linear",    "ferry::matmul", "ferry::quantized_linear"};
// These add up elements of their first operand, which the evaluator does in
// double and every runtime in the operand's own precision.
constexpr OpName kSums[] = {"ferry::avg_pool",   "ferry::batch_norm",
                            "ferry::cumsum",     "ferry::dft",
                            "ferry::layer_norm", "ferry::instance_norm",
                            "ferry::recurrent",  "ferry::stft"};
// These multiply even whole numbers by rounded sines, so every frequency has an
// error in proportion to the whole spectrum.
constexpr OpName kTransforms[] = {"ferry::dft", "ferry::stft"};
// These weigh pixels by a rounded coordinate, whose error grows with the image.
constexpr OpName kInterpolations[] = {"ferry::grid_sample", "ferry::resize",
                                      "ferry::roi_align"};
// The usual formulas of these go through a value near 1, so a small result has
// the absolute error of that value.
constexpr OpName kSaturating[] = {
    "aten::hardsigmoid", "aten::hardswish",  "aten::sigmoid",  "ferry::elu",
    "ferry::gelu",       "ferry::recurrent", "ferry::softplus"};

// From -1 to 1. It depends on the value, so that ties remain ties.
double Noise(double value, uint64_t seed) {
  uint64_t bits = std::bit_cast<uint64_t>(value) + seed * 0x9E3779B97F4A7C15;
  for (int round = 0; round < 3; ++round)
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
  return static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
}

// Whole numbers and those of few digits, whose sums and products are exact.
bool IsRound(double value) {
  constexpr uint64_t kLowDigits = (uint64_t{1} << 41) - 1;
  return (std::bit_cast<uint64_t>(value) & kLowDigits) == 0 ||
         (value == std::trunc(value) && std::fabs(value) < 0x1p24);
}

// Whether the type has enough digits for the value. Of a double that uses more
// than a float's, it must be assumed that it was rounded.
bool IsExactIn(DType dtype, double value) {
  const int digits = dtype == DType::kBF16 ? 8 : dtype == DType::kF16 ? 11 : 24;
  return std::countr_zero(std::bit_cast<uint64_t>(value)) >= 53 - digits;
}

class Disturbance {
 public:
  Disturbance(uint64_t seed, DType precision)
      : seed_(seed), precision_(precision) {}

  Arg operator()(const Node& primitive, Invocation& call,
                 Arg (*kernel)(const Invocation&)) const {
    call.first_update = seed_ * 0x9E3779B1;
    if (!IsFloat(call.dtype) || !IsArithmetic(call.dtype)) return kernel(call);
    if (primitive.op.IsAnyOf(kProducts))
      return Product(primitive, call, kernel);
    // Where a runtime lacks a function in f64, its operand is rounded too.
    const bool narrowed =
        call.dtype == DType::kF64 && precision_ == DType::kF32;
    const DType dtype = narrowed ? DType::kF32 : call.dtype;
    const bool sums =
        primitive.op.IsAnyOf(kSums) ||
        (primitive.Is("ferry::reduce") &&
         (call.text("kind") == "sum" || call.text("kind") == "mean"));
    const bool function =
        primitive.op.starts_with("aten::") && call.args.size() == 1;
    if (!IsHalf(dtype) && (sums || (narrowed && function)))
      DisturbOperand(call, 0, dtype);
    if (!IsHalf(dtype) && primitive.op.IsAnyOf(kInterpolations))
      DisturbInterpolation(primitive, call, dtype);
    if (primitive.Is("ferry::scatter") && call.text("reduce") == "add" &&
        !IsHalf(dtype))
      DisturbOperand(call, 3, dtype);
    DisturbResult(call, dtype,
                  primitive.op.IsAnyOf(kSaturating) ||
                      (primitive.Is("ferry::softmax") && call.flag("log")));
    if (primitive.op.IsAnyOf(kTransforms) && !IsHalf(dtype))
      DisturbSpectra(call, dtype);
    return kernel(call);
  }

 private:
  Arg Product(const Node& primitive, Invocation& call,
              Arg (*kernel)(const Invocation&)) const {
    const DType stored = call.dtype;
    const DType dtype = IsCoarser(precision_, stored) ? precision_ : stored;
    if (primitive.Is("ferry::attention")) {
      // This stands for the rounding of its scores and weights.
      for (const size_t operand : {0, 2}) DisturbOperand(call, operand, dtype);
    } else if (!IsHalf(stored)) {
      const size_t smaller =
          call.tensor(1).numel() < call.tensor(0).numel() ? 1 : 0;
      if (!DisturbOperand(call, smaller, dtype))
        DisturbOperand(call, 1 - smaller, dtype);
    }
    if (!IsHalf(dtype)) return kernel(call);
    if (IsHalf(stored)) call.dtype = DType::kF32;
    Arg wide = kernel(call);
    if (wide.tensor() == nullptr) return wide;
    call.dtype = stored;
    DisturbResult(call, dtype, false);
    return call.Result(wide.tensor()->ToDoubles());
  }

  void DisturbInterpolation(const Node& primitive, Invocation& call,
                            DType dtype) const {
    // A grid's coordinates are shifted by 1 before they are scaled.
    if (primitive.Is("ferry::grid_sample")) DisturbOperand(call, 1, dtype, 1);
    const HostTensor& image = call.tensor();
    if (image.numel() == 0 || image.rank() < 3) return;
    double mean = 0;
    for (const double value : image.ToDoubles())
      mean += std::isfinite(value) ? std::fabs(value) / image.numel() : 0;
    const int64_t side = std::ranges::max(image.shape() | std::views::drop(2));
    DisturbOperand(call, 0, dtype, mean * side * kExaggeration / kSumError);
  }

  // An element's error is as if it were at least `floor` in size. Returns
  // whether any element has changed.
  bool DisturbOperand(Invocation& call, size_t index, DType dtype,
                      double floor = 0) const {
    const HostTensor& x = call.tensor(index);
    if (!IsFloat(x.dtype()) ||
        (x.numel() > kMaxOperandElements && !x.bytes().writable()))
      return false;
    const bool half = IsHalf(x.dtype());
    const double error =
        UnitRoundoff(dtype) * (IsHalf(dtype) ? kHalfError : kSumError);
    std::vector<double> values = x.ToDoubles();
    bool changed = false;
    for (double& value : values) {
      if (floor == 0 && (half ? value == std::trunc(value) : IsRound(value)))
        continue;
      value = Moved(value, std::max(std::fabs(value), floor) * error *
                               Noise(value, seed_));
      changed = true;
    }
    if (changed) {
      call.args[index] = HostTensor::FromDoubles(half ? DType::kF32 : x.dtype(),
                                                 x.shape(), values);
    }
    return changed;
  }

  void DisturbResult(Invocation& call, DType dtype, bool saturates) const {
    const double unit = UnitRoundoff(dtype),
                 error = unit * (IsHalf(dtype) ? kHalfError : kFunctionError),
                 least = dtype == DType::kF16 ? 0x1p-14 : 0,
                 floor =
                     saturates ? kFunctionError * std::min(unit, 0x1p-24) : 0;
    call.before_rounding = [=, seed = ~seed_](std::span<double> values) {
      for (double& value : values) {
        if (IsExactIn(dtype, value)) continue;
        const double noise = Noise(value, seed);
        value = Moved(value, noise * error * std::max(std::fabs(value), least) +
                                 std::copysign(noise * floor, value));
      }
    };
  }

  void DisturbSpectra(Invocation& call, DType dtype) const {
    const auto parts = static_cast<size_t>(2 * call.shape.end()[-2]);
    const double error = UnitRoundoff(dtype) * kFunctionError;
    call.before_rounding = [=, seed = ~seed_](std::span<double> values) {
      for (size_t at = 0; parts > 0 && at + parts <= values.size();
           at += parts) {
        const std::span<double> spectrum = values.subspan(at, parts);
        double power = 0;
        for (const double value : spectrum)
          power += std::isfinite(value) ? value * value / parts : 0;
        for (double& value : spectrum) {
          value =
              Moved(value, Noise(value, seed) * error *
                               std::max(std::fabs(value), std::sqrt(power)));
        }
      }
    };
  }

  // Rounding is no excuse for an overflow, as of a mask's lowest float.
  static double Moved(double value, double by) {
    return std::fabs(value) < 0x1p127 ? value + by : value;
  }

  uint64_t seed_;
  DType precision_;
};

}  // namespace

double UnitRoundoff(DType dtype) {
  return dtype == DType::kF64    ? 0x1p-53
         : dtype == DType::kF16  ? 0x1p-11
         : dtype == DType::kBF16 ? 0x1p-8
                                 : 0x1p-24;
}

bool IsCoarser(DType a, DType b) {
  return a != DType::kUnknown && b != DType::kUnknown &&
         UnitRoundoff(a) > UnitRoundoff(b);
}

// Processors may flush the subnormal numbers of f32 and f64 to zero.
double Underflow(DType dtype) {
  return dtype == DType::kF64   ? 0x1p-1022
         : dtype == DType::kF16 ? 0x1p-24
                                : 0x1p-126;
}

eval::KernelHook DisturbedRounding(uint64_t seed, DType precision) {
  return Disturbance(seed, precision);
}

}  // namespace ferry::verify
