#include "ferry/runtime/verify/levels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ferry/core/eval/float8.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::verify {
namespace {

using eval::IsFloat8;

// Beyond it, a float has no fraction to round.
constexpr double kMaxLevel = 1 << 24;

int MantissaBits(DType float8) {
  return float8 == DType::kF8E4M3 || float8 == DType::kF8E4M3Uz ? 3 : 2;
}

// The number that a level stands for, if the type had no largest one.
double Float8Value(DType dtype, int32_t level) {
  const int bits = MantissaBits(dtype), magnitude = std::abs(level),
            bias = (bits == 3 ? 7 : 15) +
                   (dtype == DType::kF8E4M3Uz || dtype == DType::kF8E5M2Uz),
            exponent = std::max(magnitude >> bits, 1);
  return std::copysign(
      std::ldexp(magnitude - ((exponent - 1) << bits), exponent - bias - bits),
      level);
}

}  // namespace

size_t Grid::IndexOf(int64_t element) const {
  int64_t index = 0, stride = 1;
  for (auto i = std::ssize(parameters); i-- > 0; element /= shape[i]) {
    if (parameters[i] > 1)
      index +=
          element % shape[i] / (i == axis && block > 0 ? block : 1) * stride;
    stride *= parameters[i];
  }
  return index;
}

int64_t Grid::RunLength() const {
  int64_t length = 1;
  for (auto i = std::ssize(shape); i-- > 0; length *= shape[i]) {
    if (parameters.empty() || parameters[i] == 1) continue;
    const bool whole_blocks = i == axis && block > 0 && shape[i] % block == 0;
    return length * (whole_blocks ? block : 1);
  }
  return length;
}

std::vector<int32_t> LevelsOf(const HostTensor& rounded, const Grid& grid,
                              const Dims& zeros) {
  const DType dtype = rounded.dtype();
  std::vector<int32_t> levels(rounded.numel());
  if (SizeOf(dtype) == 1) {
    const HostTensor dense = rounded.Dense();
    const auto* bytes = reinterpret_cast<const uint8_t*>(dense.bytes().data());
    const int sign = IsUnsigned(dtype) ? 0 : 1 << (BitsOf(dtype) - 1);
    if (IsFloat8(dtype)) {
      std::transform(bytes, bytes + levels.size(), levels.begin(),
                     [](int code) { return code < 128 ? code : 128 - code; });
      return levels;
    }
    std::transform(bytes, bytes + levels.size(), levels.begin(),
                   [sign](int code) { return (code ^ sign) - sign; });
  } else {
    std::ranges::transform(rounded.ToDoubles(), levels.begin(), [](double x) {
      return std::isnan(x)
                 ? 0
                 : static_cast<int32_t>(std::clamp(x, -kMaxLevel, kMaxLevel));
    });
  }
  if (zeros.empty()) return levels;
  for (int64_t first = 0, run = grid.RunLength(); first < std::ssize(levels);
       first += run) {
    const auto zero = static_cast<int32_t>(
        std::clamp<int64_t>(zeros[grid.IndexOf(first)], -(1 << 24), 1 << 24));
    for (int64_t i = first; zero != 0 && i < first + run; ++i)
      levels[i] -= zero;
  }
  return levels;
}

bool Quantizes(const Node& primitive, const eval::Invocation& call) {
  return IsFloat8(call.dtype)
             ? primitive.Is("ferry::cast") &&
                   IsArithmetic(call.tensor().dtype())
             : IsInteger(call.dtype) && primitive.Is("ferry::quantize");
}

std::optional<Rounding> Rounding::Of(const Node& primitive,
                                     const eval::Invocation& call) {
  if ((!Quantizes(primitive, call) && !primitive.Is("aten::round")) ||
      !IsFloat(call.tensor().dtype()) || call.tensor().numel() == 0)
    return std::nullopt;
  return Rounding(call);
}

Rounding::Rounding(const eval::Invocation& call)
    : dtype_(call.dtype), operand_(call.tensor().Dense()), grid_{call.shape} {
  if (operand_.dtype() != DType::kF64) operand_ = operand_.Cast(DType::kF32);
  if (IsFloat8(dtype_)) {
    high_ = dtype_ == DType::kF8E4M3   ? 0x7E
            : dtype_ == DType::kF8E5M2 ? 0x7B
                                       : 0x7F;
    low_ = -high_;
    typical_ = 0;
    const int64_t count = operand_.numel();
    for (int64_t i = 0; i < count; ++i) {
      const double size = std::fabs(Operand(i));
      if (size <= Float8Value(dtype_, 0x7E)) typical_ += size / count;
    }
  } else if (IsInteger(dtype_)) {
    grid_ = {call.shape, call.tensor("scale").shape(), call.integer("axis"),
             call.integer("block")};
    scales_ = call.tensor("scale").ToDoubles();
    zeros_ = call.tensor("zero_point").ToInts();
    low_ = call.integer("low");
    high_ = call.integer("high");
    // Wider codes, such as those of a bias, use little of their range.
    if (SizeOf(dtype_) <= 2)
      typical_ = std::max((high_ - low_) / 8.0, typical_);
  }
}

double Rounding::Operand(int64_t element) const {
  const char* const data = operand_.bytes().data();
  return operand_.dtype() == DType::kF64
             ? LoadUnaligned<double>(data + element * sizeof(double))
             : LoadUnaligned<float>(data + element * sizeof(float));
}

int64_t Rounding::ZeroOf(int64_t element) const {
  return zeros_.empty()       ? 0
         : zeros_.size() == 1 ? zeros_[0]
                              : zeros_[grid_.IndexOf(element)];
}

std::vector<int32_t> Rounding::Levels(const HostTensor& result) const {
  return LevelsOf(result, grid_, zeros_);
}

std::optional<double> Rounding::scale() const {
  return zeros_.size() == 1 ? std::optional(scales_[0]) : std::nullopt;
}

int32_t Rounding::Clamped(int64_t element, int32_t level) const {
  const int64_t zero = ZeroOf(element);
  return static_cast<int32_t>(std::clamp(level + zero, low_, high_) - zero);
}

bool Rounding::IsAtLimit(int64_t element, int32_t level) const {
  const int64_t code = level + ZeroOf(element);
  return code <= low_ || code >= high_;
}

std::optional<int32_t> Rounding::Alternative(int64_t element, int32_t level,
                                             double tolerance) const {
  const double x = Operand(element) / scales_[grid_.IndexOf(element)];
  const auto value = [&](int32_t of) {
    return IsFloat8(dtype_) ? Float8Value(dtype_, of) : of;
  };
  const int32_t other = level + (x > value(level) ? 1 : -1);
  const double tie = (value(level) + value(other)) / 2;
  if (std::abs(level) < kMaxLevel && Clamped(element, other) == other &&
      std::fabs(x - tie) <= tolerance * std::max(std::fabs(x), typical_))
    return other;
  return std::nullopt;
}

void Rounding::SetLevel(const HostTensor& result, int64_t element,
                        int32_t level) const {
  char* const to = result.bytes().mutable_data() + element * SizeOf(dtype_);
  if (IsFloat8(dtype_)) {
    *to = static_cast<char>(level >= 0 ? level : 128 - level);
    return;
  }
  const int64_t code = level + ZeroOf(element);
  std::memcpy(to, HostTensor::FromInts(dtype_, {}, {&code, 1}).bytes().data(),
              SizeOf(dtype_));
}

HostTensor Rounding::Dithered(double steps, uint64_t seed) const {
  HostTensor moved = HostTensor::Uninitialized(DType::kF32, operand_.shape());
  auto* const out = reinterpret_cast<float*>(moved.bytes().mutable_data());
  // The step of a float8 is in proportion to the number.
  const double relative =
      IsFloat8(dtype_) ? std::ldexp(steps, -MantissaBits(dtype_)) : 0;
  for (int64_t first = 0, run = grid_.RunLength(), count = moved.numel();
       first < count; first += run) {
    const double absolute =
        relative != 0 ? 0 : steps * scales_[grid_.IndexOf(first)];
    for (int64_t i = first; i < first + run; ++i) {
      const double x = Operand(i);
      out[i] = static_cast<float>(
          std::isfinite(x) ? x + NoiseAt(i, seed) * (absolute + relative * x)
                           : x);
    }
  }
  return moved;
}

}  // namespace ferry::verify
