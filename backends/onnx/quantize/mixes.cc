#include "ferry/backends/onnx/quantize/mixes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ferry/core/base/status_macros.h"

namespace ferry::quantize {
namespace {

bool MultipliesBytes(const Format& format) {
  return format.activations == Activations::kDynamic ||
         format.activations == Activations::kStatic;
}

// Each further bit quarters the squared error. That of a layer that multiplies
// bytes comes mostly from its activations.
double ShareOfErrorLeft(const Format& first, const Format& format) {
  if (format == first) return 1;
  if (!format.is_integer()) return 0;
  return MultipliesBytes(first) ? 1.0 / 16 : 1.0 / 256;
}

// How much longer a step of a decoder takes for such a weight than for one of 4
// bits in blocks of 32, as measured in ONNX Runtime 1.26.
double SlowdownOf8Bits(const Format& format) {
  return 0.05 + 19.0 / static_cast<double>(format.block);
}

double CountMultiplications(const Program& program, const Layer& layer) {
  double count = 0;
  for (const LayerUse& use : layer.uses) {
    if (use.kind == LayerUse::Kind::kLookup) continue;
    double outputs = 1;
    for (const Expr& size : use.node->output()->shape())
      outputs *= program.sizes.Example(size).value_or(1);
    count += outputs * layer.columns();
  }
  return count;
}

}  // namespace

Mixes::Mixes(const Network& network, const Scheme& scheme, Metric metric,
             std::vector<double> sensitivities)
    : scheme_(scheme), metric_(std::move(metric)) {
  double bytes = 0, weights = 0;
  for (const Layer& layer : network.layers()) {
    bytes += StoredBytes(layer, FormatsFor(layer, scheme)[0]);
    weights += layer.weight.numel();
    work_.push_back(CountMultiplications(network.program(), layer));
  }
  const double work = std::reduce(work_.begin(), work_.end(), 1.0);
  for (double& each : work_) each /= work;
  for (const Layer& layer : network.layers()) {
    const double sensitivity = sensitivities[options_.size()];
    const std::vector<Format> formats = FormatsFor(layer, scheme);
    options_.emplace_back();
    for (const Format& format : formats) {
      options_.back().push_back(
          {format, sensitivity * ShareOfErrorLeft(formats[0], format),
           StoredBytes(layer, format) / bytes, layer.weight.numel() / weights});
    }
  }
}

Mix Mixes::Default() const {
  // At 8 bits a spared layer takes three times as long, which only an error
  // that ruins the model is worth. At 4 bits some time is set aside: less if
  // the sensitivities come from made-up inputs.
  const bool is_int4 = scheme_.bits == 4;
  const double ruin = metric_.kind == Metric::Kind::kRelativeL2
                          ? metric_.ToAdditive(0.2)
                          : 0.05,
               allowance = scheme_.is_calibrated ? 0.035 : 0.015;
  const auto cost = [&](size_t layer) {
    const Option& spared = options_[layer][1];
    return is_int4 ? spared.weights * SlowdownOf8Bits(spared.format)
                   : work_[layer];
  };
  std::vector<size_t> candidates;
  double total = 0;
  for (size_t i = 0; i < options_.size(); ++i) {
    total += options_[i][0].error;
    if (options_[i][1].format.is_integer()) candidates.push_back(i);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](size_t layer) {
    return options_[layer][0].error / (cost(layer) + 1e-12);
  });
  Mix mix(options_.size());
  double spared = 0, left = total;
  for (const size_t i : candidates) {
    const double error = options_[i][0].error;
    const bool is_over_its_share = error > total * options_[i][0].weights;
    if (is_int4 ? !is_over_its_share || spared + cost(i) > allowance
                : left <= ruin)
      continue;
    mix[i] = 1;
    spared += cost(i);
    left -= error;
  }
  return mix;
}

std::vector<size_t> Mixes::Upgrades() const {
  constexpr double kMostFloat = 0.5;
  struct Step {
    size_t layer, to;
    double worth;
  };
  std::vector<Step> steps;
  for (size_t i = 0; i < options_.size(); ++i) {
    double worth = INFINITY;
    for (size_t to = 1; to < options_[i].size(); ++to) {
      const Option &from = options_[i][to - 1], &next = options_[i][to];
      // Giving up the product of bytes adds few bytes, but it costs time.
      const double cost = std::max(next.size - from.size, 1e-12) +
                          (MultipliesBytes(from.format) ? work_[i] / 4 : 0);
      worth = std::min(worth, (from.error - next.error) / cost);
      steps.push_back({i, to, worth});
    }
  }
  std::ranges::stable_sort(steps, std::greater(), &Step::worth);
  std::vector<size_t> layers;
  double floats = 0;
  for (const auto& [layer, to, worth] : steps) {
    const Option& option = options_[layer][to];
    if (option.format == Format()) {
      if (floats + option.weights > kMostFloat + 1e-9) continue;
      floats += option.weights;
    }
    layers.push_back(layer);
  }
  return layers;
}

absl::StatusOr<Mixes::Measured> Mixes::Search(
    double max_error,
    const std::function<absl::StatusOr<double>(const Mix&)>& measure) const {
  constexpr int kMostRetreats = 6;
  const std::vector<size_t> upgrades = Upgrades();
  const auto after = [&](size_t count) -> absl::StatusOr<Measured> {
    Mix mix(options_.size());
    for (const size_t layer : std::span(upgrades).first(count)) ++mix[layer];
    FERRY_ASSIGN_OR_RETURN(const double error, measure(mix));
    return Measured{std::move(mix), error};
  };
  FERRY_ASSIGN_OR_RETURN(Measured smallest, after(0));
  if (smallest.error <= max_error || upgrades.empty()) return smallest;
  FERRY_ASSIGN_OR_RETURN(Measured best, after(upgrades.size()));
  if (best.error > max_error)
    return best.error <= smallest.error ? best : smallest;
  for (size_t fails = 0, meets = upgrades.size(); meets - fails > 1;) {
    const size_t middle = (fails + meets) / 2;
    FERRY_ASSIGN_OR_RETURN(Measured tried, after(middle));
    (tried.error <= max_error ? meets : fails) = middle;
    if (tried.error <= max_error) best = std::move(tried);
  }
  // A large last upgrade may have made earlier ones needless. Each retreat
  // takes back those that the room below the budget is expected to pay for.
  double caution = 0.8;
  for (int i = 0; i < kMostRetreats; ++i) {
    double room = caution * (metric_.ToAdditive(max_error) -
                             metric_.ToAdditive(best.error));
    Mix mix = best.mix;
    for (auto layer = upgrades.rbegin(); layer != upgrades.rend(); ++layer) {
      size_t& own = mix[*layer];
      if (own == 0) continue;
      const double loss =
          options_[*layer][own - 1].error - options_[*layer][own].error;
      if (loss > room) continue;
      room -= loss;
      --own;
    }
    if (mix == best.mix) break;
    FERRY_ASSIGN_OR_RETURN(const double error, measure(mix));
    if (error <= max_error) {
      best = {std::move(mix), error};
    } else {
      caution /= 2;
    }
  }
  return best;
}

}  // namespace ferry::quantize
