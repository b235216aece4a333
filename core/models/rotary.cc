#include "ferry/core/models/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/core/trace/functions.h"

namespace ferry::models {
namespace {

using RotaryKind = RotarySpec::Kind;

constexpr double kTurn = 2 * std::numbers::pi;

// The settings, in the spelling of transformers 4 or of transformers 5.
class RotarySettings {
 public:
  RotarySettings(const Config& config, const RotaryDefaults& defaults)
      : first_(config["rope_parameters"]), second_(first_) {
    if (!defaults.layer_type.empty()) {
      if (first_.Either({"rope_type", "rope_theta"}).is_set())
        first_.Reject("must have an entry for each type of layer");
      first_ = second_ = first_[defaults.layer_type];
    } else if (first_.Either({"full_attention", "sliding_attention"})
                   .is_set()) {
      first_.Unsupported();
    }
    if (!defaults.takes_scaling || !config["rope_scaling"].is_set()) return;
    first_ = config["rope_scaling"];
    if (defaults.layer_type.empty()) second_ = first_;
  }

  Config operator[](std::string_view key) const {
    return first_[key].Or(second_[key]);
  }

  double Positive(std::string_view key, double fallback = 0) const {
    const double number = (*this)[key].Real(fallback);
    if (number <= 0) (*this)[key].Reject("must be a positive number");
    return number > 0 ? number : 1;
  }

 private:
  Config first_, second_;
};

void ReadYarn(const RotarySettings& settings, RotarySpec& spec) {
  const auto gain = [&](double weight) {
    return spec.factor <= 1 ? 1 : 0.1 * weight * std::log(spec.factor) + 1;
  };
  const double own = settings["mscale"].Real(0),
               all = settings["mscale_all_dim"].Real(0);
  spec.amplitude = settings["attention_factor"].Real(
      own != 0 && all != 0 ? gain(own) / gain(all) : gain(1));
  // The pair that turns so often within the original length.
  const auto pair_with = [&](std::string_view key, double fallback) {
    const double turns =
        settings[key].Real(0) != 0 ? settings.Positive(key) : fallback;
    return spec.size * std::log(spec.original_length / (turns * kTurn)) /
           (2 * std::log(spec.theta));
  };
  const double start = pair_with("beta_fast", 32),
               end = pair_with("beta_slow", 1);
  const bool truncates = settings["truncate"].Flag(true);
  spec.ramp_start = std::max(truncates ? std::floor(start) : start, 0.0);
  spec.ramp_end =
      std::min<double>(truncates ? std::ceil(end) : end, spec.size - 1);
  if (spec.ramp_start == spec.ramp_end) spec.ramp_end += 0.001;
}

void ReadLongRope(const RotarySettings& settings, RotarySpec& spec) {
  spec.amplitude = settings["attention_factor"].Real(
      spec.factor <= 1 ? 1
                       : std::sqrt(1 + std::log(spec.factor) /
                                           std::log(spec.original_length)));
  const auto divisors = [&](std::string_view key) {
    std::vector<double> numbers;
    for (const Config& item : settings[key].items())
      numbers.push_back(item.Real(1));
    if (std::ssize(numbers) != spec.size / 2)
      settings[key].Reject(
          absl::StrCat("must have ", spec.size / 2, " numbers"));
    return numbers;
  };
  spec.short_factors = divisors("short_factor");
  spec.long_factors = divisors("long_factor");
}

// In f32, as transformers has it: far positions magnify the last bit.
float FrequencyOf(const RotarySpec& spec, int64_t pair, double divisor) {
  const float period =
      std::pow(static_cast<float>(spec.theta),
               static_cast<float>(2 * pair) / static_cast<float>(spec.size));
  const float plain = 1 / period;
  const auto factor = static_cast<float>(spec.factor);
  const auto ramp = [&](double x) {
    return std::clamp(static_cast<float>((x - spec.ramp_start) /
                                         (spec.ramp_end - spec.ramp_start)),
                      0.0F, 1.0F);
  };
  switch (spec.kind) {
    case RotaryKind::kLinear:
      return plain / factor;
    case RotaryKind::kYarn:
      return 1 / (factor * period) * ramp(pair) + plain * (1 - ramp(pair));
    case RotaryKind::kLlama3: {
      const float kept = ramp(spec.original_length * plain / kTurn);
      return (1 - kept) * plain / factor + kept * plain;
    }
    default:
      return 1 / (static_cast<float>(divisor) * period);
  }
}

Tensor FixedFrequencies(const RotarySpec& spec,
                        const std::vector<double>& divisors = {}) {
  std::vector<double> frequencies(spec.size / 2);
  for (int64_t i = 0; i < spec.size / 2; ++i)
    frequencies[i] = FrequencyOf(spec, i, divisors.empty() ? 1 : divisors[i]);
  return Floats({spec.size / 2}, frequencies);
}

// Two kinds depend on the farthest position of the whole batch.
Tensor Frequencies(const RotarySpec& spec, const Tensor& positions) {
  if (spec.kind == RotaryKind::kLongRope) {
    return Where(positions.amax() >= spec.original_length,
                 FixedFrequencies(spec, spec.long_factors),
                 FixedFrequencies(spec, spec.short_factors));
  }
  if (spec.kind != RotaryKind::kDynamic) return FixedFrequencies(spec);
  const Tensor length = (positions.amax() + 1).clamp(spec.original_length);
  const Tensor theta =
      (length * spec.factor / spec.original_length - (spec.factor - 1))
          .pow(static_cast<double>(spec.size) / (spec.size - 2)) *
      spec.theta;
  return theta.pow(Arange(spec.size / 2) * 2 / spec.size).reciprocal();
}

}  // namespace

RotarySpec ReadRotary(const Config& config, const RotaryDefaults& defaults) {
  const RotarySettings settings(config, defaults);
  const Config share = settings["partial_rotary_factor"].Or(
      config.Either({defaults.share_key, "partial_rotary_factor"}));
  if (defaults.share_key.empty() && share.Real(1) != 1) share.Unsupported();
  const Config theta = settings["rope_theta"].Or(config[defaults.theta_key]);
  RotarySpec spec = {.size = static_cast<int64_t>(
                         defaults.head_size *
                         std::clamp(share.Real(defaults.share), -1.0, 2.0)),
                     .theta = theta.Real(defaults.theta)};
  if (spec.theta <= 1) theta.Reject("must be above 1");
  if (spec.size < 0 || spec.size > defaults.head_size || spec.size % 2 != 0)
    (share.is_set() ? share : config["head_dim"])
        .Reject("must leave an even part of each head to rotate");

  const Config type = settings["rope_type"].Or(settings["type"]);
  std::string name = type.Text("default");
  if (defaults.is_phi3 && (name == "su" || name == "yarn")) name = "longrope";
  constexpr std::string_view kKinds[] = {"default", "linear",   "dynamic",
                                         "yarn",    "longrope", "llama3"};
  const auto* kind = std::ranges::find(kKinds, name);
  if (kind == std::end(kKinds)) type.Unsupported();
  if (kind == std::end(kKinds) || kind == kKinds) return spec;
  spec.kind = static_cast<RotaryKind>(kind - kKinds);

  constexpr std::string_view kOriginal = "original_max_position_embeddings";
  spec.original_length = spec.kind == RotaryKind::kDynamic
                             ? defaults.max_positions
                         : defaults.is_phi3 ? config[kOriginal].Size(4096)
                         : defaults.layer_type.empty()
                             ? config[kOriginal]
                                   .Or(settings[kOriginal])
                                   .Size(defaults.max_positions)
                             : settings[kOriginal].Size(defaults.max_positions);
  const bool implies_factor =
      spec.kind == RotaryKind::kYarn || spec.kind == RotaryKind::kLongRope;
  spec.factor = settings.Positive(
      "factor", implies_factor ? static_cast<double>(defaults.max_positions) /
                                     spec.original_length
                               : 0);
  if (spec.kind == RotaryKind::kYarn) ReadYarn(settings, spec);
  if (spec.kind == RotaryKind::kLongRope) ReadLongRope(settings, spec);
  if (spec.kind == RotaryKind::kDynamic && spec.size == 2)
    type.Reject("needs larger heads");
  if (spec.kind == RotaryKind::kLlama3) {
    spec.ramp_start = settings.Positive("low_freq_factor");
    spec.ramp_end = settings.Positive("high_freq_factor");
    if (spec.ramp_end < spec.ramp_start)
      settings["high_freq_factor"].Reject("must not be below low_freq_factor");
  }
  return spec;
}

Rotation::Rotation(const RotarySpec& spec, const Tensor& positions)
    : size_(spec.size) {
  const Tensor at = positions.to(DType::kF32);
  const Tensor half = at.unsqueeze(1).unsqueeze(3) * Frequencies(spec, at);
  const Tensor angles = Cat({half, half}, -1);
  cos_ = angles.cos() * spec.amplitude;
  sin_ = angles.sin() * spec.amplitude;
}

Tensor Rotation::Apply(const Tensor& x, int64_t head_size) const {
  if (size_ < head_size) {
    const Tensors parts = x.split({size_, head_size - size_}, -1);
    return Cat({Apply(parts[0], size_), parts[1]}, -1);
  }
  const Tensors halves = x.split({size_ / 2, size_ / 2}, -1);
  return x * cos_ + Cat({-halves[1], halves[0]}, -1) * sin_;
}

}  // namespace ferry::models
