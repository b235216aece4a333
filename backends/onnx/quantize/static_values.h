#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_STATIC_VALUES_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_STATIC_VALUES_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"

namespace ferry::quantize {

// The values that static layers round, which are fewer if fewer layers are
// static. Only the formats of the plan count.
struct StaticValues {
  static StaticValues Of(const Network& network, const Plan& plan);

  // Those that need a grid, in the order of the graph's nodes.
  std::vector<const Value*> all;
  // Those that every node reads rounded, so that a runtime can keep them as
  // bytes. The others are rounded only on their way into a static layer.
  absl::flat_hash_set<const Value*> kept_rounded;
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_STATIC_VALUES_H_
