// Rounds floats to a grid of integers, and back.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::eval {
namespace {

// Elements that follow each other in row-major order, and share a scale.
struct GridRun {
  int64_t first, count;
  double scale;
  int64_t zero;
};

template <typename Visitor>
void ForEachGridRun(const Invocation& call, const Visitor& visit) {
  if (Count(call.shape) == 0) return;
  const Dims& grid = call.tensor("scale").shape();
  const std::vector<double> scales = call.tensor("scale").ToDoubles();
  const Dims zeros =
      call.has("zero_point") ? call.tensor("zero_point").ToInts() : Dims();
  int64_t first = 0;
  const auto run = [&](int64_t count, int64_t at) {
    visit(GridRun{first, count, scales[at], zeros.empty() ? 0 : zeros[at]});
    first += count;
  };
  if (scales.size() == 1) return run(Count(call.shape), 0);
  // How many positions on each axis share a scale.
  Dims spans(grid.size());
  for (size_t i = 0; i < grid.size(); ++i)
    spans[i] = grid[i] == 1 ? call.shape[i] : 1;
  if (call.integer("block") > 0)
    spans[call.integer("axis")] = call.integer("block");
  size_t last = grid.size() - 1;
  int64_t inner = 1;
  for (; grid[last] == 1; --last) inner *= call.shape[last];
  const Dims strides = DenseStrides(grid);
  ForEachIndex(
      {call.shape.begin(), call.shape.begin() + last}, [&](const Dims& index) {
        int64_t at = 0;
        for (size_t i = 0; i < last; ++i)
          at += index[i] / spans[i] * strides[i];
        for (int64_t left = call.shape[last]; left > 0; left -= spans[last])
          run(std::min(left, spans[last]) * inner, at++);
      });
}

template <typename Real, typename Code>
HostTensor QuantizeAs(const Invocation& call, DType real, DType code) {
  const HostTensor x = call.tensor().Cast(real).Dense(),
                   codes = HostTensor::Uninitialized(code, call.shape);
  const int64_t low = call.integer("low"), high = call.integer("high");
  bool saw_nan = false;
  ForEachGridRun(call, [&](const GridRun& run) {
    const char* in = x.bytes().data() + run.first * sizeof(Real);
    Code* out =
        reinterpret_cast<Code*>(codes.bytes().mutable_data()) + run.first;
    const Real inverse = 1 / static_cast<Real>(run.scale);
    // The limits are whole, so it is the same to clamp before rounding.
    const auto least = static_cast<double>(low - run.zero),
               most = static_cast<double>(high - run.zero);
    // Adding it leaves a double no digits after the point.
    constexpr double kShift = 0x1.8p52;
    bool nan = false;
    for (int64_t i = 0; i < run.count; ++i) {
      const double steps = LoadUnaligned<Real>(in + i * sizeof(Real)) * inverse;
      nan |= std::isnan(steps);
      const double whole =
          std::min(std::max(least, steps), most) + kShift - kShift;
      out[i] = static_cast<Code>(static_cast<int64_t>(whole) + run.zero);
    }
    saw_nan |= nan;
  });
  call.undefined |= saw_nan;
  return codes;
}

Arg QuantizeToGrid(const Invocation& call) {
  using enum DType;
  if (call.tensor().dtype() == kF64 || call.tensor("scale").dtype() == kF64)
    return QuantizeAs<double, int32_t>(call, kF64, kI32).Cast(call.dtype);
  // The low byte is the code, with a sign or without.
  if (SizeOf(call.dtype) == 1)
    return QuantizeAs<float, uint8_t>(call, kF32, call.dtype);
  return QuantizeAs<float, int32_t>(call, kF32, kI32).Cast(call.dtype);
}

template <typename Real, typename Code>
HostTensor DequantizeAs(const Invocation& call, DType real, DType code) {
  using Difference = std::conditional_t<sizeof(Code) == 1, int32_t, int64_t>;
  const HostTensor codes = call.tensor().Cast(code).Dense(),
                   y = HostTensor::Uninitialized(real, call.shape);
  ForEachGridRun(call, [&](const GridRun& run) {
    const char* in = codes.bytes().data() + run.first * sizeof(Code);
    Real* out = reinterpret_cast<Real*>(y.bytes().mutable_data()) + run.first;
    const auto scale = static_cast<Real>(run.scale);
    const auto zero = static_cast<Difference>(run.zero);
    for (int64_t i = 0; i < run.count; ++i) {
      out[i] =
          static_cast<Real>(LoadUnaligned<Code>(in + i * sizeof(Code)) - zero) *
          scale;
    }
  });
  return y;
}

Arg DequantizeFromGrid(const Invocation& call) {
  using enum DType;
  const DType code = call.tensor().dtype();
  const HostTensor y =
      call.dtype == kF64 ? DequantizeAs<double, int32_t>(call, kF64, kI32)
      : code == kU8      ? DequantizeAs<float, uint8_t>(call, kF32, kU8)
      : code == kI8      ? DequantizeAs<float, int8_t>(call, kF32, kI8)
                         : DequantizeAs<float, int32_t>(call, kF32, kI32);
  return call.before_rounding ? call.Result(y.ToDoubles()) : y.Cast(call.dtype);
}

constexpr Kernel kQuantizationKernels[] = {
    {"ferry::dequantize", DequantizeFromGrid},
    {"ferry::quantize", QuantizeToGrid},
};

}  // namespace

std::span<const Kernel> QuantizationKernels() { return kQuantizationKernels; }

}  // namespace ferry::eval
