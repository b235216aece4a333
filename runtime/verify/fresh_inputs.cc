#include "ferry/runtime/verify/fresh_inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ferry/core/ir/bindings.h"

namespace ferry::verify {
namespace {

using enum InputRole::Kind;

// Nearly normal, as the sum of three uniform numbers.
double Normal(std::mt19937_64& bits) {
  constexpr uint64_t kPart = (1 << 21) - 1;
  const uint64_t draw = bits();
  const uint64_t sum =
      (draw & kPart) + (draw >> 21 & kPart) + (draw >> 42 & kPart);
  return static_cast<double>(sum) * 0x1p-20 - 3 + 0x1p-22;
}

// A step that visits each of `count` places once, and far from the last.
int64_t ScatteringStep(int64_t count) {
  int64_t step = std::max<int64_t>(count * 0.618, 1);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace

FreshInputs::FreshInputs(const Program& program, Inputs example,
                         std::vector<InputRole> roles)
    : program_(program),
      example_(std::move(example)),
      roles_(std::move(roles)),
      ids_drawn_(example_.size()) {
  for (size_t i = 0; i < example_.size(); ++i)
    spreads_.push_back(DistributionOf(*program.graph.params[i], example_[i]));
}

FreshInputs::ValueDistribution FreshInputs::DistributionOf(
    const Value& input, const HostTensor& x) {
  constexpr int64_t kLeastRows = 8;
  if (!IsArithmetic(x.dtype()) || x.numel() == 0) return {};
  const std::vector<double> values = x.ToDoubles();
  const auto [lowest, highest] = std::ranges::minmax(values);
  const bool hides =
      lowest <= kHiding && std::ranges::count(values, lowest) > 1;
  ValueDistribution spread = {!hides, lowest, highest};
  const int64_t features = x.rank() > 1 && input.shape().back().is_constant() &&
                                   x.numel() >= kLeastRows * x.shape().back()
                               ? x.shape().back()
                               : 1,
                rows = x.numel() / features;
  for (int64_t feature = 0; feature < features; ++feature) {
    double mean = 0, squares = 0;
    for (int64_t i = feature; i < x.numel(); i += features) mean += values[i];
    mean /= rows;
    for (int64_t i = feature; i < x.numel(); i += features)
      squares += (values[i] - mean) * (values[i] - mean);
    spread.known &= std::isfinite(squares);
    spread.means.push_back(mean);
    spread.deviations.push_back(lowest < highest ? std::sqrt(squares / rows)
                                : mean == 0      ? 1
                                                 : std::fabs(mean) / 2);
  }
  return spread;
}

bool FreshInputs::HasMask() const {
  return std::ranges::count(roles_, kMask, &InputRole::kind) > 0;
}

int64_t FreshInputs::Limit(size_t input, const SizeOfExpr& size_of) const {
  const DType dtype = example_[input].dtype();
  int64_t limit = IsInteger(dtype) ? HighestInteger(dtype)
                  : IsHalf(dtype)  ? 1 << 8
                                   : 1 << 24;
  for (const Expr& each : roles_[input].limits)
    limit = std::min(limit, size_of(each));
  return limit;
}

// The ends of the range come first, and no id repeats until all have been used.
HostTensor FreshInputs::Ids(size_t input, const Dims& shape, int64_t limit) {
  const int64_t lowest = std::min(roles_[input].lowest, limit - 1),
                count = limit - lowest, step = ScatteringStep(count);
  Dims ids(*CountElements(shape));
  for (int64_t& id : ids) {
    // Inputs that index one table must not move in step.
    const int64_t turn = ids_drawn_[input]++;
    const auto scattered = static_cast<int64_t>(
        (__int128{turn} + 7 * static_cast<int64_t>(input)) * step % count);
    id = lowest + (turn == 0 ? count - 1 : turn == 1 ? 0 : scattered);
  }
  return HostTensor::FromInts(example_[input].dtype(), shape, ids);
}

// Every row keeps a position, and the first of several keeps all.
HostTensor FreshInputs::Mask(size_t input, const Dims& shape, Padding padding) {
  const InputRole& role = roles_[input];
  const int64_t length = shape.back();
  std::vector<double> values(*CountElements(shape), role.kept);
  const int64_t rows = length > 1 ? std::ssize(values) / length : 0;
  for (int64_t row = rows > 1 ? 1 : 0; row < rows; ++row) {
    const std::span<double> line(&values[row * length], length);
    const size_t hidden = 1 + bits_() % (length - 1);
    std::ranges::fill(
        padding == Padding::kLeft ? line.first(hidden) : line.last(hidden),
        role.hidden);
    if (padding != Padding::kAny) continue;
    for (int64_t i = 1; i < length; ++i)
      std::swap(line[i], line[bits_() % (i + 1)]);
  }
  return HostTensor::FromDoubles(example_[input].dtype(), shape, values);
}

// Integers stay within the example's range. Floats keep a sign that all of the
// example's have, and stay within 1 if those do.
HostTensor FreshInputs::Numbers(size_t input, const Dims& shape) {
  const auto& [known, lowest, highest, means, deviations] = spreads_[input];
  const DType dtype = example_[input].dtype();
  const bool within_one = lowest < highest && lowest >= -1 && highest <= 1;
  std::vector<double> values(*CountElements(shape));
  size_t feature = 0;
  for (double& value : values) {
    if (!IsFloat(dtype)) {
      value =
          std::min(std::floor(lowest + Uniform(bits_) * (highest - lowest + 1)),
                   highest);
      continue;
    }
    value = means[feature] + deviations[feature] * Normal(bits_);
    if (++feature == means.size()) feature = 0;
    if (within_one && std::fabs(value) > 1) value = 1 / value;
    if (lowest >= 0 && highest > 0) value = std::fabs(value);
    if (highest < 0) value = -std::fabs(value);
  }
  return HostTensor::FromDoubles(dtype, shape, values);
}

Inputs FreshInputs::Draw(const SizeOfExpr& size_of, Padding padding,
                         bool fresh_data) {
  // Where any will do, the sides take turns with holes.
  constexpr Padding kTurns[] = {Padding::kRight, Padding::kLeft, Padding::kAny};
  const Padding side =
      padding == Padding::kAny ? kTurns[draws_++ % 3] : padding;
  Inputs inputs;
  for (size_t i = 0; i < example_.size(); ++i) {
    const Value& input = *program_.graph.params[i];
    const Dims shape = ShapeAt(input, size_of);
    const InputRole::Kind kind = roles_[i].kind;
    // Floats that are all 1 are more often a dummy than a mask.
    const bool is_dummy = IsFloat(input.dtype()) && padding == Padding::kAny &&
                          spreads_[i].lowest == spreads_[i].highest;
    if (kind == kIndex && Limit(i, size_of) > 0) {
      inputs.push_back(Ids(i, shape, Limit(i, size_of)));
    } else if (kind == kMask && !is_dummy) {
      inputs.push_back(Mask(i, shape, side));
    } else if (fresh_data && spreads_[i].known &&
               !IsSizeInput(program_, input)) {
      inputs.push_back(Numbers(i, shape));
    } else {
      inputs.push_back(Resized(program_, example_, i, size_of, 0));
    }
  }
  return inputs;
}

bool FreshInputs::Insert(std::span<const double> values, size_t input,
                         const SizeOfExpr& size_of, Inputs& inputs) const {
  HostTensor& x = inputs[input];
  const InputRole& role = roles_[input];
  if (!IsArithmetic(x.dtype()) || x.numel() == 0 ||
      IsSizeInput(program_, *program_.graph.params[input]))
    return false;
  std::vector<double> valid;
  std::ranges::copy_if(values, std::back_inserter(valid), [&](double value) {
    if (role.kind == kMask) return value == role.kept || value == role.hidden;
    const bool whole = value == std::floor(value);
    if (role.kind == kIndex)
      return whole && value >= role.lowest && value < Limit(input, size_of);
    return IsFloat(x.dtype()) || (whole && value >= LowestInteger(x.dtype()) &&
                                  value <= HighestInteger(x.dtype()));
  });
  if (valid.empty()) return false;
  std::vector<double> elements = x.ToDoubles();
  if (values.size() == 1) std::ranges::fill(elements, valid[0]);
  const int64_t step = ScatteringStep(x.numel());
  for (int64_t i = 0; i < std::min(std::ssize(valid), x.numel()); ++i)
    elements[i * step % x.numel()] = valid[i];
  x = HostTensor::FromDoubles(x.dtype(), x.shape(), elements);
  return true;
}

}  // namespace ferry::verify
