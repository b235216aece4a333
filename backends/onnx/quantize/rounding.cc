#include "ferry/backends/onnx/quantize/rounding.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

#include "ferry/backends/onnx/quantize/error_feedback.h"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/backends/onnx/quantize/grid_search.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::quantize {
namespace {

class Rounder {
 public:
  Rounder(const Layer& layer, const Format& format, const RoundingAids& aids)
      : layer_(layer),
        aids_(aids),
        columns_(layer.columns()),
        blocks_(format.CountBlocks(columns_)),
        floor_(layer.IsUsedAs(LayerUse::Kind::kLookup) ? 0.25 : 0.02),
        factors_(columns_, 1),
        input_factors_(columns_, 1),
        importance_(columns_, 1),
        errors_(layer.rows()),
        signals_(layer.rows()) {
    const auto matrix = [&](DType dtype, int64_t width) {
      return HostTensor::Uninitialized(dtype, {layer.rows(), width});
    };
    plan_ = {format, matrix(format.dtype(), columns_),
             matrix(DType::kF32, blocks_), matrix(format.dtype(), blocks_),
             aids.smoothing};
    std::ranges::transform(aids.smoothing, factors_.begin(), WeightFactor);
    std::ranges::transform(aids.smoothing, input_factors_.begin(), InputFactor);
    if (aids.inputs == nullptr) return;
    const std::optional<HostTensor>& bias = layer.uses[0].bias;
    if (aids.corrects_bias && bias && layer.uses.size() == 1)
      plan_.bias = bias->Copy();
    Weigh(*aids.inputs);
    if (aids.inputs->gram) {
      feedback_ = ErrorFeedback::Of(*aids.inputs, input_factors_,
                                    plan_.bias.has_value(), floor_);
    }
    if (feedback_) importance_ = feedback_->importance();
  }

  absl::StatusOr<RoundedLayer> Run() && {
    const int64_t step = RowsPerPanel(columns_);
    std::atomic<int64_t> next = 0;
    const auto work = [&] {
      for (int64_t first; (first = next.fetch_add(step)) < layer_.rows();)
        RoundPanel(first, std::min(step, layer_.rows() - first));
    };
    std::vector<std::jthread> helpers;
    for (int64_t i = 1;
         i < std::thread::hardware_concurrency() && i * step < layer_.rows();
         ++i)
      helpers.emplace_back(work);
    work();
    helpers.clear();
    layer_.weight.bytes().Evict();
    for (HostTensor* part : {&plan_.codes, &plan_.scales, &plan_.zero_points}) {
      FERRY_ASSIGN_OR_RETURN(*part, Spill(*part));
    }
    const double signal = std::reduce(signals_.begin(), signals_.end()),
                 error = std::reduce(errors_.begin(), errors_.end());
    return RoundedLayer{std::move(plan_), signal > 0 ? error / signal : 0};
  }

 private:
  void Weigh(const InputStatistics& inputs) {
    constexpr double kCeiling = 1e8;
    std::vector<double> energies(columns_);
    for (int64_t i = 0; i < columns_; ++i) {
      energies[i] = inputs.Energy(i, plan_.bias.has_value()) *
                    input_factors_[i] * input_factors_[i];
    }
    std::vector<double> sorted = energies;
    std::ranges::sort(sorted);
    const double typical =
        std::max(sorted[columns_ * 3 / 4], sorted.back() / kCeiling);
    for (int64_t i = 0; i < columns_ && typical > 0; ++i)
      importance_[i] = static_cast<float>(energies[i] / typical + floor_);
  }

  float LeastScale(int64_t row) const {
    const std::optional<HostTensor>& bias = layer_.uses[0].bias;
    if (aids_.input_scale == 0 || !bias) return 0;
    return std::fabs(FloatsOf(*bias)[row]) / 0x1p30F / aids_.input_scale;
  }

  void RoundPanel(int64_t first, int64_t count) {
    const Format& format = plan_.format;
    const HostTensor panel = layer_.Rows(first, count);
    float* scales = RowOf(plan_.scales, first).data();
    std::vector<float> zeros(count * blocks_), levels(count * columns_);
    for (int64_t row = 0; row < count; ++row) {
      const std::span<float> weights = RowOf(panel, row);
      for (int64_t i = 0; i < columns_; ++i) weights[i] *= factors_[i];
      ForEachBlock(row, [&](int64_t block, int64_t begin, int64_t size) {
        const BlockGrid grid =
            FitBlock(weights.subspan(begin, size),
                     std::span(importance_).subspan(begin, size), format);
        scales[block] = std::max(grid.scale, LeastScale(first + row));
        zeros[block] = static_cast<float>(grid.zero_point);
      });
    }
    // Counted from the zero point.
    const auto level_of = [low = static_cast<float>(format.low()),
                           high = static_cast<float>(format.high())](
                              float weight, float scale, float zero) {
      return Nearest(
          std::min(std::max(weight / scale, low - zero), high - zero));
    };
    if (feedback_) {
      feedback_->Round(panel, [&](int64_t column, std::span<float> values) {
        for (int64_t row = 0; row < count; ++row) {
          const int64_t block = row * blocks_ + column / format.block;
          float& level = levels[row * columns_ + column];
          level = level_of(values[row], scales[block], zeros[block]);
          values[row] = level * scales[block];
        }
      });
    }
    std::vector<float> misses(columns_);
    for (int64_t row = 0; row < count; ++row) {
      const float* weights = RowOf(panel, row).data();
      float* own = &levels[row * columns_];
      char* codes =
          plan_.codes.bytes().mutable_data() + (first + row) * columns_;
      ForEachBlock(row, [&](int64_t block, int64_t begin, int64_t size) {
        const float scale = scales[block], zero = zeros[block];
        const int64_t end = begin + size;
        if (!feedback_) {
          for (int64_t i = begin; i < end; ++i)
            own[i] = level_of(weights[i], scale, zero);
        }
        for (int64_t i = begin; i < end; ++i)
          misses[i] = weights[i] - own[i] * scale;
        for (int64_t i = begin; i < end; ++i)
          codes[i] = static_cast<char>(static_cast<int>(own[i] + zero));
        plan_.zero_points.bytes().mutable_data()[first * blocks_ + block] =
            static_cast<char>(static_cast<int>(zero));
      });
      Account(first + row, RowOf(panel, row), misses);
    }
  }

  // Calls `visit(index in the panel, first column, size)`.
  template <typename Visitor>
  void ForEachBlock(int64_t row, const Visitor& visit) const {
    const int64_t size = plan_.format.block;
    for (int64_t i = 0; i < blocks_; ++i)
      visit(row * blocks_ + i, i * size, std::min(size, columns_ - i * size));
  }

  void Account(int64_t row, std::span<const float> weights,
               std::span<const float> misses) {
    // Some rows tell the layer's noise well enough.
    constexpr int64_t kRowsCounted = 64;
    if (row % (layer_.rows() / kRowsCounted + 1) == 0) {
      for (int64_t i = 0; i < columns_; ++i) {
        const double counts = importance_[i];
        errors_[row] += counts * misses[i] * misses[i];
        signals_[row] += counts * weights[i] * weights[i];
      }
    }
    if (!plan_.bias) return;
    double mean_error = 0;
    for (int64_t i = 0; i < columns_; ++i)
      mean_error += misses[i] * aids_.inputs->Mean(i) * input_factors_[i];
    FloatsOf(*plan_.bias)[row] += static_cast<float>(mean_error);
  }

  const Layer& layer_;
  const RoundingAids& aids_;
  int64_t columns_, blocks_;
  // What every column counts at least, as a share of a typical one. Other
  // inputs may use it, and a lookup reads them all.
  double floor_;
  std::vector<float> factors_, input_factors_, importance_;
  std::optional<ErrorFeedback> feedback_;
  LayerPlan plan_;
  // By row, so that their sums do not depend on the threads.
  std::vector<double> errors_, signals_;
};

}  // namespace

absl::StatusOr<RoundedLayer> RoundLayer(const Layer& layer,
                                        const Format& format,
                                        const RoundingAids& aids) {
  return Rounder(layer, format, aids).Run();
}

}  // namespace ferry::quantize
