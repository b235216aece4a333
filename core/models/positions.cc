#include "ferry/core/models/positions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ferry/core/trace/functions.h"

namespace ferry::models {
namespace {

// With infinity, a query that sees only padding would give NaN. Later keys are
// hidden deeper than padding, so that even such a query ignores them, as it
// does in the causal kernels of runtimes.
constexpr double kHidden = -1e30,
                 kHiddenDeeper = std::numeric_limits<float>::lowest();

Tensor Hiding(const Tensor& visible) {
  return Where(visible, Full({}, 0), Full({}, kHidden));
}

Tensor UnpaddedKeys(const Tensor& mask) {
  return (mask != 0).unsqueeze(1).unsqueeze(1);
}

// Near keys have a bucket each, and the buckets of far ones grow by a factor.
// The arithmetic is transformers', since its rounding decides the edges.
int64_t BucketOf(int64_t offset, const RelativeBiasSpec& spec, bool causal) {
  const int64_t buckets = spec.buckets.rows / (causal ? 1 : 2),
                exact = buckets / 2;
  const int64_t first = offset > 0 && !causal ? buckets : 0;
  const int64_t distance =
      causal ? std::max<int64_t>(-offset, 0) : std::abs(offset);
  if (distance < exact) return first + distance;
  const float share =
      std::log(static_cast<float>(distance) / static_cast<float>(exact)) /
      static_cast<float>(
          std::log(static_cast<double>(spec.max_distance) / exact));
  return first +
         std::min(exact + static_cast<int64_t>(
                              share * static_cast<float>(buckets - exact)),
                  buckets - 1);
}

}  // namespace

Tensor PaddingBias(const Tensor& mask) {
  return mask.defined() ? Hiding(UnpaddedKeys(mask)) : Tensor();
}

Tensor Positions::Offsets() const {
  const SymInt past = tokens_.past.value_or(0);
  return Arange(past + tokens_.length) -
         (Arange(tokens_.length) + past).unsqueeze(1);
}

Tensor Positions::Visible(int64_t window) const {
  Tensor visible;
  const auto only = [&](const Tensor& allowed) {
    visible = visible.defined() ? visible & allowed : allowed;
  };
  if (tokens_.mask.defined()) only(UnpaddedKeys(tokens_.mask));
  if (window == 0) return visible;
  if (!tokens_.past || !tokens_.mask.defined()) {
    only(Offsets().abs() < window);
    return visible;
  }
  // Generating after right padding leaves gaps, which a window must not count.
  const Tensor counts = (tokens_.mask != 0).cumsum(1).unsqueeze(1);
  only(counts.narrow(2, *tokens_.past, tokens_.length).unsqueeze(3) -
           counts.unsqueeze(2) <
       window);
  return visible;
}

Tensor Positions::RelativeBias() const {
  const RelativeBiasSpec& spec = *stack_.relative_bias;
  const int64_t reach = spec.max_distance;
  Dims buckets;
  for (int64_t offset = -reach; offset <= reach; ++offset)
    buckets.push_back(BucketOf(offset, spec, stack_.causal));
  const Tensor by_offset =
      bias_table_.index_select(0, Ints({2 * reach + 1}, buckets));
  return by_offset.call("embedding", {Offsets().clamp(-reach, reach) + reach})
      .permute({2, 0, 1})
      .unsqueeze(0);
}

const Tensor& Positions::ScoreBias(int64_t window) {
  const auto [entry, added] = biases_.try_emplace(window);
  Tensor& bias = entry->second;
  if (!added) return bias;
  if (const Tensor visible = Visible(window); visible.defined())
    bias = Hiding(visible);
  if (stack_.causal)
    bias = Where(Offsets() <= 0, bias.defined() ? bias : Full({}, 0),
                 Full({}, kHiddenDeeper));
  if (stack_.relative_bias)
    bias = bias.defined() ? RelativeBias() + bias : RelativeBias();
  return bias;
}

const Rotation& Positions::RotationFor(const RotarySpec& spec) {
  for (const auto& [known, rotation] : rotations_) {
    if (known == spec) return rotation;
  }
  return rotations_.emplace_back(spec, Rotation(spec, tokens_.ids)).second;
}

}  // namespace ferry::models
