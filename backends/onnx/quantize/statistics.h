#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_STATISTICS_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_STATISTICS_H_

// What calibration learns of a value, in memory that the number of samples does
// not change.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ferry/backends/onnx/quantize/plan.h"

namespace ferry::quantize {

// Of the vectors that a weight's rows are multiplied by.
struct InputStatistics {
  InputStatistics(int64_t columns, bool with_gram);
  // Takes a dense f32 matrix of such vectors.
  void Add(const HostTensor& vectors);
  double Mean(size_t column) const { return sums[column] / count; }
  // The mean square, or the variance.
  double Energy(size_t column, bool centred) const;

  double count = 0;
  std::vector<double> sums, squares;
  std::vector<float> lowest, highest;  // They include 0.
  // The sum of the products of each two columns.
  std::optional<HostTensor> gram;
};

// Some of the patches of `input` that a convolution without groups multiplies
// by its weight, as the rows of a matrix.
HostTensor SomePatches(const Node& convolution, const HostTensor& input,
                       uint64_t seed);

// Chooses the grid that rounds a value with the least squared error.
class RangeFinder {
 public:
  // Each element goes to `Widen`, and after all of them to `Count`.
  void Widen(std::span<const float> elements);
  void Count(std::span<const float> elements);
  ActivationGrid Best(bool symmetric) const;

 private:
  static constexpr int kBins = 2048;
  double ErrorOf(const ActivationGrid& grid, bool symmetric) const;

  float lowest_ = 0, highest_ = 0;
  std::vector<int64_t> counts_ = std::vector<int64_t>(kBins);
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_STATISTICS_H_
