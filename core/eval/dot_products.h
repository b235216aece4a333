#ifndef FERRY_CORE_EVAL_DOT_PRODUCTS_H_
#define FERRY_CORE_EVAL_DOT_PRODUCTS_H_

// dot_products.cc is compiled once for each width of a vector, so this header
// must not bring in code that those would share.

#include <cstdint>

#include "ferry/core/eval/float_routines.h"

namespace ferry::eval {

inline constexpr int64_t kDotScratchElements = 64 << 10;

// For `b_by_columns` and a large depth. A linear layer then reads its weight
// where it lies, and each result is the same however the product is cut up.
// `interleaved` is scratch memory, aligned to a cache line.
//
// 8 lanes need AVX2 and FMA, and 16 need AVX-512.
template <int kWidth>
void MultiplyByDots(const FloatProduct& p, float* interleaved);

template <>
void MultiplyByDots<4>(const FloatProduct& p, float* interleaved);
template <>
void MultiplyByDots<8>(const FloatProduct& p, float* interleaved);
template <>
void MultiplyByDots<16>(const FloatProduct& p, float* interleaved);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_DOT_PRODUCTS_H_
