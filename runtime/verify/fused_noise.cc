#include "ferry/runtime/verify/fused_noise.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "ferry/core/eval/float8.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/runtime/verify/levels.h"
#include "ferry/runtime/verify/rounding.h"
#include "ferry/runtime/verify/uncertainty.h"

namespace ferry::verify {
namespace {

using eval::IsFloat8;

// In steps of a grid. It covers a bias that is rounded to the scale of an
// integer product. It moves one element in 16, which is 0.6 of the distance
// between two runs whose roundings have become independent.
constexpr double kDither = 1.0 / 8;
// So an error may be twice as large in norm, and three times in any element.
constexpr double kNormMargin = 2, kElementMargin = 3;
// The first run usually settles it. But chance decides whether any of a few
// elements moves.
constexpr int kNoisyRuns = 12, kNoisyRunsForFew = 32;
// A close decision, as of what a token attends to, goes the other way in few
// runs, and then moves an output several times as far as usual. Before an error
// is called a difference, louder runs look for one.
constexpr int kLoudRuns = 4;
constexpr float kLoudness = 3;
constexpr int64_t kFewElements = 256;
// A share of the output's norm. Fewer elements may all be near zero by chance.
constexpr double kLargeError = 0.25;
constexpr int64_t kLeastForNorm = 16;
// Runtimes round the input of a product in blocks of at most this size.
constexpr int64_t kMaxInputBlock = 256;

// Whether near values are nearly the same, as those of floats and codes are and
// those of indices and flags are not.
bool IsMeasure(DType dtype) {
  return IsFloat(dtype) || dtype == DType::kU8 || dtype == DType::kI8;
}

// With the error of rounding each block of the last axis to 8 bits.
HostTensor WithBlockNoise(const HostTensor& x, int64_t block, float loudness,
                          uint64_t seed) {
  const HostTensor noisy = x.Cast(DType::kF32).Copy();
  auto* const values = reinterpret_cast<float*>(noisy.bytes().mutable_data());
  const int64_t line = x.shape().back();
  block = block > 0 ? std::min(block, kMaxInputBlock) : kMaxInputBlock;
  for (int64_t first = 0, count = x.numel(), end = 0; first < count;
       first = end) {
    end = first + std::min(block, line - first % line);
    float largest = 0;
    for (int64_t i = first; i < end; ++i)
      largest = std::max(largest, std::fabs(values[i]));
    const float half_step =
        std::isfinite(largest) ? loudness * largest / 254 : 0;
    // Beside an outlier, many small numbers all become zero.
    for (int64_t i = first; i < end; ++i) {
      values[i] += std::fabs(values[i]) < half_step / 2
                       ? -values[i]
                       : half_step * NoiseAt(i, seed);
    }
  }
  return noisy.Cast(x.dtype());
}

// Changes the operands of one run.
class NoiseSource {
 public:
  NoiseSource(uint64_t seed, float loudness)
      : seed_(seed << 32), loudness_(loudness) {}

  // Returns whether it changed any.
  bool Disturb(const Node& primitive, eval::Invocation& call) {
    ++seed_;
    if (const std::optional<Rounding> rounding =
            Rounding::Of(primitive, call)) {
      const HostTensor& x = call.tensor();
      if (!x.bytes().writable()) return false;  // A weight.
      call.args[0] =
          rounding->Dithered(loudness_ * kDither, seed_).Cast(x.dtype());
      return true;
    }
    const std::optional<int64_t> block = InputBlock(primitive, call);
    if (!block || call.tensor().rank() == 0 || !IsFloat(call.tensor().dtype()))
      return false;
    call.args[0] = WithBlockNoise(call.tensor(), *block, loudness_, seed_);
    return true;
  }

  void SeeResult(const Node& primitive, const eval::Invocation& call,
                 const Arg& result) {
    if (!primitive.Is("ferry::dequantize") || result.tensor() == nullptr ||
        call.tensor().rank() != 2 || call.tensor().bytes().writable())
      return;
    if (weights_.size() == kMaxPending) weights_.erase(weights_.begin());
    weights_.emplace_back(*result.tensor(), call.integer("block"));
  }

 private:
  // Holding them all would hold the model in floats.
  static constexpr size_t kMaxPending = 8;

  // For a product whose input a runtime may round.
  std::optional<int64_t> InputBlock(const Node& primitive,
                                    const eval::Invocation& call) const {
    if (primitive.Is("ferry::quantized_linear") &&
        call.text("activations") == "blocks")
      return call.integer("block");
    if (!primitive.Is("ferry::linear") && !primitive.Is("ferry::matmul"))
      return std::nullopt;
    for (const auto& [weight, block] : weights_) {
      if (weight.Overlaps(call.tensor(1))) return block;
    }
    return std::nullopt;
  }

  uint64_t seed_;
  float loudness_;
  // The last dequantized matrices, each with the size of its blocks.
  std::vector<std::pair<HostTensor, int64_t>> weights_;
};

double FiniteNorm(const HostTensor& x) {
  double sum = 0;
  for (const double value : x.ToDoubles())
    sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum);
}

}  // namespace

bool FusedNoise::Affects(const Node& primitive, const eval::Invocation& call) {
  return Quantizes(primitive, call) || primitive.Is("ferry::dequantize") ||
         primitive.Is("ferry::quantized_linear");
}

FusedNoise::Distance FusedNoise::Distance::Between(const HostTensor& a,
                                                   const HostTensor& b) {
  if (a.shape() != b.shape()) return {.shape_differs = true};
  const bool is_float8 = IsFloat8(a.dtype());
  const auto numbers = [&](const HostTensor& x) {
    if (!is_float8) return x.ToDoubles();
    const std::vector<int32_t> levels = LevelsOf(x);
    return std::vector<double>(levels.begin(), levels.end());
  };
  const std::vector<double> x = numbers(a), y = numbers(b);
  Distance distance;
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]))) continue;
    const double apart = std::fabs(x[i] - y[i]),
                 error = !IsMeasure(a.dtype()) ? 1
                         : std::isnan(apart)   ? INFINITY
                                               : apart;
    distance.norm += error * error;
    distance.largest = std::max(distance.largest, error);
  }
  distance.norm = std::sqrt(distance.norm);
  return distance;
}

FusedNoise::FusedNoise(const Pairing& pairing,
                       std::span<const HostTensor> inputs,
                       const eval::Evaluation& source, DType precision)
    : pairing_(pairing),
      inputs_(inputs),
      source_(source),
      precision_(precision),
      usual_{1, 0, std::vector<Distance>(source.outputs.size())},
      loud_{kLoudness, 0, usual_.moved} {}

void FusedNoise::RunOnce(Series& series) {
  ++series.runs;
  NoiseSource noise(runs(), series.loudness);
  const eval::KernelHook disturbed = DisturbedRounding(runs(), precision_);
  const auto hook = [&](const Node& primitive, eval::Invocation& call,
                        Arg (*kernel)(const eval::Invocation&)) {
    has_noise_ |= noise.Disturb(primitive, call);
    // The last digits of f32 are lost in this noise, and slow to disturb.
    const bool is_coarse = IsHalf(call.dtype) || IsHalf(precision_);
    Arg result = is_coarse ? disturbed(primitive, call, kernel) : kernel(call);
    noise.SeeResult(primitive, call, result);
    return result;
  };
  const auto run = pairing_.Evaluate(
      inputs_, {.hook = hook, .max_loop_trips = RerunTrips(source_)});
  for (size_t i = 0; run.ok() && i < series.moved.size(); ++i) {
    const DType dtype = source_.outputs[i].dtype();
    if (!IsArithmetic(dtype) && !IsFloat8(dtype)) continue;
    const Distance distance =
        Distance::Between(source_.outputs[i], run->outputs[i]);
    Distance& most = series.moved[i];
    most.shape_differs |= distance.shape_differs;
    if (!std::isfinite(distance.norm)) continue;
    most.norm = std::max(most.norm, distance.norm);
    most.largest = std::max(most.largest, distance.largest);
  }
}

FusedNoise::Finding FusedNoise::Explain(size_t output,
                                        const HostTensor& expected,
                                        const HostTensor& actual,
                                        std::string& detail) {
  const DType dtype = expected.dtype();
  if (dtype != actual.dtype() || (!IsArithmetic(dtype) && !IsFloat8(dtype)))
    return Finding::kNoNoise;
  const Distance error = Distance::Between(expected, actual);
  const auto explains = [&](Series& series, int max_runs) {
    for (const Distance& moved = series.moved[output];; RunOnce(series)) {
      if (error.shape_differs
              ? moved.shape_differs
              : error.norm <= kNormMargin * moved.norm &&
                    error.largest <= kElementMargin * moved.largest)
        return true;
      if (series.runs >= max_runs || (runs() > 0 && !has_noise_)) return false;
    }
  };
  // Of a float8, the distances are in levels and the norm is not at hand.
  const double size = IsFloat8(dtype) ? INFINITY : FiniteNorm(expected);
  if (explains(usual_, expected.numel() < kFewElements ? kNoisyRunsForFew
                                                       : kNoisyRuns)) {
    const bool is_small =
        !error.shape_differs && IsMeasure(dtype) &&
        (expected.numel() < kLeastForNorm || error.norm <= kLargeError * size);
    return is_small ? Finding::kExplained : Finding::kUncertain;
  }
  if (explains(loud_, kLoudRuns)) return Finding::kUncertain;
  const Distance& moved = usual_.moved[output];
  if (moved.norm == 0) return Finding::kNoNoise;
  if (error.shape_differs || !IsFloat(dtype) || IsFloat8(dtype))
    return Finding::kUnexplained;
  absl::StrAppendFormat(
      &detail,
      "; the error is %.2g%% of the output, and other rounding moves the "
      "source by %.2g%%",
      100 * error.norm / size, 100 * moved.norm / size);
  return Finding::kUnexplained;
}

}  // namespace ferry::verify
