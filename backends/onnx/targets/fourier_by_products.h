#ifndef FERRY_BACKENDS_ONNX_TARGETS_FOURIER_BY_PRODUCTS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_FOURIER_BY_PRODUCTS_H_

// Fourier transforms as products with constant matrices. They decline unless
// the length of the transform is static.

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

// The match names "x", and the constants "length" and "axis" if there are any.
Value* DftByProducts(Emitter& e, const Match& m);
Value* StftByProducts(Emitter& e, const Match& m);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_FOURIER_BY_PRODUCTS_H_
