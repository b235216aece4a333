#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_FORMATS_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_FORMATS_H_

#include <cstdint>
#include <vector>

#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"
#include "ferry/backends/onnx/targets/target.h"

namespace ferry::quantize {

// What the user asked for.
struct Scheme {
  int bits = 8;  // 4, 8 or 16.
  onnx_backend::QuantizationSupport support;
  bool is_calibrated = false;
  // Whether there are samples enough, perhaps made up, to learn how inputs are
  // correlated.
  bool compensates_errors = false;
};

// The formats that a layer can have, from the scheme's own to the source's.
std::vector<Format> FormatsFor(const Layer& layer, const Scheme& scheme);

// The size of the weight in a file, with its scales and zero points.
int64_t StoredBytes(const Layer& layer, const Format& format);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_FORMATS_H_
