#ifndef FERRY_BACKENDS_ONNX_TARGETS_RESIZE_BY_PRODUCTS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_RESIZE_BY_PRODUCTS_H_

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

// Rewrites a linear or cubic Resize of floats, antialiased or not, for a row of
// the stage kPlain. Along each axis, it gathers the neighbours of every output
// element and sums their products with the filter's weights. (A dense matrix
// would spread one NaN over the whole image.)
//
// It declines a Resize that crops, keeps the aspect ratio or computes its
// scales at run time, so a row that refuses should follow.
Value* ResizeByProducts(Emitter& e, const Match& m);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_RESIZE_BY_PRODUCTS_H_
