#include "ferry/backends/onnx/quantize/error_feedback.h"

#include <algorithm>
#include <vector>

#include "Eigen/Cholesky"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/core/eval/product.h"
#include "ferry/core/ir/type.h"

namespace ferry::quantize {

std::optional<ErrorFeedback> ErrorFeedback::Of(const InputStatistics& inputs,
                                               std::span<const float> factors,
                                               bool centred, double floor) {
  const int64_t size = std::ssize(factors);
  std::vector<double> energies(size);
  for (int64_t i = 0; i < size; ++i)
    energies[i] = inputs.Energy(i, centred) * factors[i] * factors[i];
  // The columns that matter most come first, while many can make up for them.
  ErrorFeedback feedback;
  Dims& order = feedback.order_ = AxisRange(0, size);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t i) { return energies[i]; });
  double typical = 0;
  for (const double energy : energies)
    typical += std::min(energy, energies[order[size / 50]]) / size;
  if (typical == 0) return std::nullopt;
  // Few samples show correlations that other inputs will not have.
  const double damping = 0.25 * size / inputs.count;
  // In reverse, so that Cholesky's factor is one of later columns.
  Eigen::MatrixXf covariance(size, size);
  for (int64_t j = 0; j < size; ++j) {
    const int64_t b = order[size - 1 - j];
    const double mean = centred ? inputs.Mean(b) : 0;
    covariance(j, j) = energies[b] * (1 + damping) / typical + damping + floor;
    for (int64_t i = j + 1; i < size; ++i) {
      const int64_t a = order[size - 1 - i];
      const double sum = RowOf(*inputs.gram, std::max(a, b))[std::min(a, b)];
      covariance(i, j) = (sum / inputs.count - inputs.Mean(a) * mean) *
                         factors[a] * factors[b] / typical;
    }
  }
  if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>>(covariance).info() !=
      Eigen::Success)
    return std::nullopt;
  feedback.importance_.resize(size);
  feedback.shares_ = HostTensor::Uninitialized(DType::kF32, {size, size});
  for (int64_t k = 0; k < size; ++k) {
    const std::span<float> row = RowOf(feedback.shares_, k);
    const int64_t own = size - 1 - k;
    for (int64_t j = 0; j < size; ++j)
      row[j] = j < k ? covariance(size - 1 - j, own) / covariance(own, own) : 0;
    feedback.importance_[order[k]] =
        covariance(own, own) * covariance(own, own);
    if (!AllFinite(row)) return std::nullopt;
  }
  return feedback;
}

void ErrorFeedback::Round(
    const HostTensor& matrix,
    const std::function<void(int64_t, std::span<float>)>& round) const {
  // What a batch of columns takes from earlier batches is one product.
  constexpr int64_t kBatch = 64;
  const int64_t rows = matrix.shape()[0], size = matrix.shape()[1];
  const HostTensor columns = matrix.Permute({1, 0}).Copy(),
                   errors =
                       HostTensor::Uninitialized(DType::kF32, {size, rows});
  for (int64_t first = 0; first < size; first += kBatch) {
    const int64_t count = std::min(kBatch, size - first);
    const HostTensor taken =
        eval::Multiply(shares_.Slice(0, first, count).Slice(1, 0, first),
                       errors.Slice(0, 0, first));
    for (int64_t k = first; k < first + count; ++k) {
      const std::span<const float> original = RowOf(columns, order_[k]);
      const std::span<float> wanted = RowOf(taken, k - first),
                             error = RowOf(errors, k);
      for (int64_t j = first; j < k; ++j) {
        const float share = RowOf(shares_, k)[j];
        const std::span<const float> earlier = RowOf(errors, j);
        for (int64_t i = 0; i < rows; ++i) wanted[i] += share * earlier[i];
      }
      for (int64_t i = 0; i < rows; ++i) wanted[i] += original[i];
      round(order_[k], wanted);
      for (int64_t i = 0; i < rows; ++i) error[i] = original[i] - wanted[i];
    }
  }
}

}  // namespace ferry::quantize
