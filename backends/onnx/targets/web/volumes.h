#ifndef FERRY_BACKENDS_ONNX_TARGETS_WEB_VOLUMES_H_
#define FERRY_BACKENDS_ONNX_TARGETS_WEB_VOLUMES_H_

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend::web {

// Rewrites a Conv or ConvTranspose of a volume as one of images. Each slice of
// the output is an image, whose channels are the input's slices that it reads.
// It declines automatic padding, and a kernel of dynamic depth.
Value* ConvolveSlices(Emitter& e, const Match& m);

}  // namespace ferry::onnx_backend::web

#endif  // FERRY_BACKENDS_ONNX_TARGETS_WEB_VOLUMES_H_
