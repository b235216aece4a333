#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_GRID_SEARCH_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_GRID_SEARCH_H_

#include <span>

#include "ferry/backends/onnx/quantize/plan.h"

namespace ferry::quantize {

struct BlockGrid {
  float scale = 1;
  int zero_point = 0;
};

// The grid that rounds a block of weights with the least squared error, in
// which each counts by its `importance`. Those are positive.
BlockGrid FitBlock(std::span<const float> weights,
                   std::span<const float> importance, const Format& format);

// To the nearest whole number, for one below 2^22. Unlike std::rint, it needs
// no call on any x86.
template <typename Number>
Number Nearest(Number x) {
  constexpr float kShift = 0x1.8p23;
  return x + kShift - kShift;
}

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_GRID_SEARCH_H_
