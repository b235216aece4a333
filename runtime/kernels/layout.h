// Index arithmetic.
#ifndef FERRY_RUNTIME_KERNELS_LAYOUT_H_
#define FERRY_RUNTIME_KERNELS_LAYOUT_H_

#include <array>
#include <cstdint>

#include "ferry/runtime/kernels/portability.h"

namespace ferry::runtime::kernels {

// Of a layout, in which adjacent axes are merged wherever they can be.
inline constexpr int kMaxRank = 12;

FERRY_HD constexpr int64_t CeilDivide(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

// Walks kOperands strided arrays together, in row-major order.
template <int kOperands>
struct Layout {
  FERRY_HD std::array<int64_t, kOperands> Offsets(int64_t index) const {
    std::array<int64_t, kOperands> offsets = {};
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t rest = axis == 0 ? 0 : index / shape[axis];
      const int64_t position = index - rest * shape[axis];
      for (int i = 0; i < kOperands; ++i)
        offsets[i] += position * strides[i][axis];
      index = rest;
    }
    return offsets;
  }

  int rank = 1;
  int64_t shape[kMaxRank] = {1};
  int64_t strides[kOperands][kMaxRank] = {};
};

// A dense array seen as rows along one of its axes.
struct Rows {
  // Where an element lies in an array like this one whose rows are `of` long.
  FERRY_HD int64_t At(int64_t row, int64_t i, int64_t of) const {
    return inner == 1 ? row * of + i
                      : (row / inner * of + i) * inner + row % inner;
  }
  FERRY_HD int64_t At(int64_t row, int64_t i) const {
    return At(row, i, length);
  }

  int64_t count;
  int64_t length;
  int64_t inner;  // The stride of the axis.
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_LAYOUT_H_
