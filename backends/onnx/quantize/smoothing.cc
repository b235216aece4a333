#include "ferry/backends/onnx/quantize/smoothing.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ferry/backends/onnx/quantize/floats.h"

namespace ferry::quantize {
namespace {

using Numbers = std::vector<double>;

// Divides by the median, and keeps every number within reach of it.
Numbers AroundMedian(Numbers x, double reach) {
  Numbers sorted = x;
  std::ranges::sort(sorted);
  const double median = std::max(sorted[x.size() / 2], sorted.back() * 1e-12);
  for (double& each : x)
    each = median > 0 ? std::max(each / median, 1 / reach) : 1;
  return x;
}

// Predicts the errors of rounding, which is noise of a twelfth of a squared
// step, from some rows of each layer.
class NoiseModel {
 public:
  NoiseModel(std::span<const Layer* const> layers, const Format& format,
             const InputStatistics& inputs)
      : format_(format),
        inputs_(inputs),
        energies_(inputs.sums.size()),
        gains_(inputs.sums.size()) {
    constexpr int64_t kRowsPerLayer = 96;
    const bool centred = inputs.gram && layers[0]->uses[0].bias;
    for (size_t i = 0; i < size(); ++i)
      energies_[i] = inputs.Energy(i, centred);
    for (const Layer* layer : layers) {
      const int64_t count = std::min(kRowsPerLayer, layer->rows());
      double signal = 0;
      for (int64_t i = 0; i < count; ++i) {
        const HostTensor row = layer->Rows(layer->rows() * i / count, 1);
        rows_.emplace_back(row.ToDoubles());
        for (size_t k = 0; k < size(); ++k)
          signal += rows_.back()[k] * rows_.back()[k] * energies_[k];
      }
      // Each layer counts alike, however large its output is.
      const double unit =
          signal > 0 ? 1 / std::sqrt(signal * layers.size()) : 0;
      for (Numbers& row : std::span(rows_).last(count)) {
        for (size_t k = 0; k < size(); ++k) {
          row[k] *= unit;
          gains_[k] += row[k] * row[k];
        }
      }
    }
  }

  size_t size() const { return energies_.size(); }

  // The factors that would be best if only the weights were rounded.
  Numbers Balanced() const {
    Numbers factors = AroundMedian(energies_, 100);
    const Numbers gains = AroundMedian(gains_, 100);
    for (size_t k = 0; k < size(); ++k)
      factors[k] = std::pow(factors[k] / gains[k], 0.25);
    return factors;
  }

  // Those that would be best if only the input were.
  Numbers Peaks() const {
    Numbers peaks(size());
    for (size_t k = 0; k < size(); ++k)
      peaks[k] = std::max(inputs_.highest[k], -inputs_.lowest[k]);
    return AroundMedian(peaks, 1.4);
  }

  double InputNoise(const Smoothing& smoothing) const {
    if (format_.activations != Activations::kDynamic) return 0;
    double lowest = 0, highest = 0, gain = 0;
    for (size_t k = 0; k < size(); ++k) {
      const double factor = InputFactor(smoothing[k]);
      lowest = std::min(lowest, inputs_.lowest[k] * factor);
      highest = std::max(highest, inputs_.highest[k] * factor);
      gain += gains_[k] * std::pow(WeightFactor(smoothing[k]), 2);
    }
    return std::pow((highest - lowest) / 255, 2) / 12 * gain;
  }

  double WeightNoise(const Smoothing& smoothing) const {
    Numbers factors(size());
    std::ranges::transform(smoothing, factors.begin(), WeightFactor);
    double noise = 0;
    for (size_t first = 0; first < size(); first += format_.block) {
      const size_t end = std::min<size_t>(first + format_.block, size());
      double energy = 0;
      for (size_t k = first; k < end; ++k)
        energy += energies_[k] * std::pow(InputFactor(smoothing[k]), 2);
      for (const Numbers& row : rows_) {
        double lowest = 0, highest = 0;
        for (size_t k = first; k < end; ++k) {
          lowest = std::min(lowest, row[k] * factors[k]);
          highest = std::max(highest, row[k] * factors[k]);
        }
        const double range = format_.is_signed ? 2 * std::max(highest, -lowest)
                                               : highest - lowest,
                     step = range / (format_.high() - format_.low());
        noise += step * step / 12 * energy;
      }
    }
    return noise;
  }

 private:
  const Format& format_;
  const InputStatistics& inputs_;
  std::vector<Numbers> rows_;
  Numbers energies_, gains_;
};

}  // namespace

SmoothedInput ChooseSmoothing(std::span<const Layer* const> layers,
                              const Format& format,
                              const InputStatistics& inputs, bool is_free) {
  const bool is_dynamic = format.activations == Activations::kDynamic;
  if (!is_free && !is_dynamic) return {};
  const NoiseModel model(layers, format, inputs);
  const size_t size = model.size();
  const Numbers balanced = model.Balanced(), peaks = model.Peaks();
  Dims by_peak = AxisRange(0, size);
  std::ranges::stable_sort(by_peak, std::greater(),
                           [&](int64_t k) { return peaks[k]; });
  double outputs = 0;
  for (const Layer* layer : layers) outputs += layer->rows();

  const Smoothing none(size);
  SmoothedInput best = {{}, model.InputNoise(none)};
  double best_score = (best.noise + model.WeightNoise(none)) * 0.95;
  for (const size_t outliers : {0, 8}) {
    if (outliers > 0 && (!is_dynamic || size < 16 * outliers)) break;
    // As a share of the products' time. A pass over a tensor takes as long as
    // about 64 products of bytes for each element.
    const double slowdown = outliers > 0 ? 64 / outputs + 128.0 / size
                            : is_free    ? 0
                                         : 64 / outputs;
    for (const double balance : {0.0, 0.5, 1.0}) {
      for (const double peak_share : {0.0, 0.125, 0.25, 0.35, 0.5, 0.7, 1.0}) {
        if (peak_share > 0 && !is_dynamic) break;
        Smoothing smoothing(size);
        for (size_t k = 0; k < size; ++k) {
          smoothing[k] = ExponentNear(
              std::max(std::pow(balanced[k], balance), peaks[k] * peak_share));
        }
        for (size_t i = 0; i < outliers; ++i) smoothing[by_peak[i]] = kOutlier;
        const double input_noise = model.InputNoise(smoothing),
                     score = (input_noise + model.WeightNoise(smoothing)) *
                             std::pow(1 + std::min(slowdown, 1.0), 2);
        if (score >= best_score) continue;
        best_score = score;
        best = {std::move(smoothing), input_noise};
      }
    }
  }
  return best;
}

std::vector<size_t> OperandsToDivide(const Network& network, const Value* input,
                                     int uses) {
  const Node* node = input->producer;
  if (node == nullptr || input->dtype() != DType::kF32 ||
      network.CountUses(input) != uses)
    return {};
  const auto is_vector = [&](size_t operand) {
    return network
        .KnownVector(node->input(operand), input->shape().back().offset())
        .has_value();
  };
  for (const size_t operand : {0, 1}) {
    if (node->Is("aten::mul") && is_vector(operand)) return {operand};
  }
  if (!node->Is("ferry::layer_norm") || !is_vector(2)) return {};
  if (node->input(3) == nullptr) return {2};
  return is_vector(3) ? std::vector<size_t>{2, 3} : std::vector<size_t>();
}

}  // namespace ferry::quantize
