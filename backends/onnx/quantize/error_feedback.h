#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_FEEDBACK_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_FEEDBACK_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ferry/backends/onnx/quantize/statistics.h"

namespace ferry::quantize {

// GPTQ (Frantar et al., 2023), in the form of LDLQ (Chee et al., 2023): columns
// are rounded in turn, and each makes up for the errors of those before it, as
// far as their inputs are correlated.
class ErrorFeedback {
 public:
  // For inputs that are multiplied by `factors`. With `centred`, a bias takes
  // up the mean error. `floor` times the energy of a typical column is added to
  // each. Nothing if the statistics give no usable factorization.
  static std::optional<ErrorFeedback> Of(const InputStatistics& inputs,
                                         std::span<const float> factors,
                                         bool centred, double floor);

  // For each column, how much of its error later ones cannot make up for.
  const std::vector<float>& importance() const { return importance_; }

  // `round(column, values)` replaces what that column of the matrix should be,
  // for each row, with the nearest that it can be.
  void Round(const HostTensor& matrix,
             const std::function<void(int64_t, std::span<float>)>& round) const;

 private:
  Dims order_;
  std::vector<float> importance_;
  // Row i says how much of each earlier error the i-th column takes on.
  HostTensor shares_;
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_FEEDBACK_H_
