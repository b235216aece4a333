#include "ferry/backends/onnx/quantize/grid_search.h"

#include <algorithm>
#include <cstring>

namespace ferry::quantize {
namespace {

// The compiler's vector type. Sums are taken lane by lane, so that every
// processor adds in the same order.
using Lanes = float __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;

// Calls `visit(weights, importance)`, and fills the last vectors with zeros.
template <typename Visitor>
[[gnu::always_inline]] inline void ForEachLanes(
    std::span<const float> weights, std::span<const float> importance,
    const Visitor& visit) {
  const auto load = [&](size_t first, size_t count) {
    Lanes x = {}, counts = {};
    std::memcpy(&x, &weights[first], count * sizeof(float));
    std::memcpy(&counts, &importance[first], count * sizeof(float));
    visit(x, counts);
  };
  size_t i = 0;
  for (; i + kLanes <= weights.size(); i += kLanes) load(i, kLanes);
  if (i < weights.size()) load(i, weights.size() - i);
}

float SumOf(Lanes x) { return (x[0] + x[1]) + (x[2] + x[3]); }

// How much of a block's range the candidates cover. Cutting off the extremes
// gives finer steps to all the rest.
std::span<const float> Coverages(int bits) {
  static constexpr float kOf4Bits[] = {1.04, 1, 0.96, 0.92, 0.88, 0.83, 0.77},
                         kOf7Bits[] = {1, 0.96, 0.92, 0.86, 0.78},
                         kOf8Bits[] = {1, 0.99};
  if (bits == 4) return kOf4Bits;
  if (bits == 7) return kOf7Bits;
  return kOf8Bits;
}

}  // namespace

BlockGrid FitBlock(std::span<const float> weights,
                   std::span<const float> importance, const Format& format) {
  Lanes lows = {}, highs = {};
  ForEachLanes(weights, importance, [&](Lanes x, Lanes) {
    lows = x < lows ? x : lows;
    highs = x > highs ? x : highs;
  });
  const float lowest = std::min({lows[0], lows[1], lows[2], lows[3]}),
              highest = std::max({highs[0], highs[1], highs[2], highs[3]});
  const auto low = static_cast<float>(format.low()),
             high = static_cast<float>(format.high());
  const float full = format.is_signed ? std::max(lowest / low, highest / high)
                                      : highest / high - lowest / high;
  // Such a block rounds to zeros. Products of its scale must not underflow.
  constexpr float kLeastScale = 1e-20;
  if (full < kLeastScale) return {kLeastScale};
  BlockGrid best = {full};
  float least_error = INFINITY;
  for (const float coverage : Coverages(format.bits)) {
    const float step = full * coverage, inverse = 1 / step;
    const float zero =
        format.is_signed
            ? 0
            : std::clamp(Nearest((high - (highest + lowest) * inverse) / 2),
                         low, high);
    const Lanes least = Lanes{} + (low - zero), most = Lanes{} + (high - zero);
    Lanes misses = {}, slopes = {}, norms = {};
    ForEachLanes(weights, importance, [&](Lanes x, Lanes counts) {
      x *= inverse;
      Lanes level = x < least ? least : x;
      level = Nearest(level > most ? most : level);
      const Lanes miss = x - level, counted = counts * level;
      misses += counts * miss * miss;
      slopes += counted * miss;
      norms += counted * level;
    });
    // For these levels, least squares gives a better step still.
    const float norm = SumOf(norms), slope = SumOf(slopes),
                stretch = norm > 0 ? slope / norm : 0,
                error = (SumOf(misses) - stretch * slope) * coverage * coverage;
    if (error < least_error) {
      least_error = error;
      best = {step * (1 + stretch), static_cast<int>(zero)};
    }
  }
  return best;
}

}  // namespace ferry::quantize
