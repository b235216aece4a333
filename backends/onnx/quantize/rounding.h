#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_ROUNDING_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_ROUNDING_H_

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"
#include "ferry/backends/onnx/quantize/statistics.h"

namespace ferry::quantize {

// What is known of a layer's input. Each part may be missing.
struct RoundingAids {
  // With their Gram matrix, errors are compensated.
  const InputStatistics* inputs = nullptr;
  Smoothing smoothing;
  // Of a static layer, whose bias must fit 32 bits in steps of this times the
  // weight's scale.
  float input_scale = 0;
  // Whether the mean of `inputs` can be trusted.
  bool corrects_bias = false;
};

struct RoundedLayer {
  LayerPlan plan;
  // An estimate of the squared error of the layer's output, relative to that.
  double noise = 0;
};

// Rounds a weight to an integer format, a panel of rows at a time.
absl::StatusOr<RoundedLayer> RoundLayer(const Layer& layer,
                                        const Format& format,
                                        const RoundingAids& aids);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_ROUNDING_H_
