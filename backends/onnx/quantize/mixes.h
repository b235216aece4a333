#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_MIXES_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_MIXES_H_

// Decides which layers get more bits.

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/error_meter.h"
#include "ferry/backends/onnx/quantize/formats.h"

namespace ferry::quantize {

// For each layer, an index into its `FormatsFor`.
using Mix = std::vector<size_t>;

class Mixes {
 public:
  // `sensitivities` are those of the first formats, in the additive unit.
  Mixes(const Network& network, const Scheme& scheme, Metric metric,
        std::vector<double> sensitivities);

  const Format& FormatOf(size_t layer, const Mix& mix) const {
    return options_[layer][mix[layer]].format;
  }
  // The error that this layer alone is expected to cause.
  double ErrorOf(size_t layer, const Mix& mix) const {
    return metric_.FromAdditive(options_[layer][mix[layer]].error);
  }

  // Without a budget: spares the layers that cause far more than their share of
  // the error, as far as that costs little size and speed.
  Mix Default() const;

  struct Measured {
    Mix mix;
    double error;
  };
  // The smallest mix found whose error is at most `max_error`, or else the one
  // with the least error. At most half of the weights stay as the source has
  // them.
  absl::StatusOr<Measured> Search(
      double max_error,
      const std::function<absl::StatusOr<double>(const Mix&)>& measure) const;

 private:
  struct Option {
    Format format;
    double error;
    // Shares: of the first formats' bytes, and of the weights.
    double size, weights;
  };

  // The layers in the order in which to move each to its next format.
  std::vector<size_t> Upgrades() const;

  Scheme scheme_;
  Metric metric_;
  std::vector<std::vector<Option>> options_;
  std::vector<double> work_;  // Each layer's share of the multiplications.
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_MIXES_H_
