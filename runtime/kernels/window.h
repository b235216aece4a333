// Kernels that slide a window over images.
#ifndef FERRY_RUNTIME_KERNELS_WINDOW_H_
#define FERRY_RUNTIME_KERNELS_WINDOW_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// Images with fewer spatial axes are led by axes of size 1.
inline constexpr int kSpatialRank = 3;
using Point = std::array<int64_t, kSpatialRank>;

FERRY_HD inline int64_t Volume(const Point& size) {
  return size[0] * size[1] * size[2];
}
FERRY_HD inline Point Unravel(int64_t i, const Point& size) {
  const int64_t line = i / size[2];
  return {line / size[1], line % size[1], i % size[2]};
}
// Negative for a point outside.
FERRY_HD inline int64_t Ravel(const Point& at, const Point& size) {
  for (int axis = 0; axis < kSpatialRank; ++axis) {
    if (at[axis] < 0 || at[axis] >= size[axis]) return -1;
  }
  return (at[0] * size[1] + at[1]) * size[2] + at[2];
}

// Steps [begin, end) along a line, where step x reads pixel origin + x *
// stride.
struct Stretch {
  int64_t origin, begin, end;
};

struct Window {
  // The pixel under one tap of the window when it is at `place`.
  FERRY_HD Point Pixel(const Point& place, const Point& tap) const {
    Point pixel;
    for (int axis = 0; axis < kSpatialRank; ++axis) {
      pixel[axis] = place[axis] * stride[axis] + tap[axis] * dilation[axis] -
                    pad_begin[axis];
    }
    return pixel;
  }

  // Of `length` places along the last axis, those whose tap is in the image.
  FERRY_HD Stretch Inside(const Point& place, const Point& tap,
                          int64_t length) const {
    const Point pixel = Pixel(place, tap);
    const int64_t line = Ravel({pixel[0], pixel[1], 0}, image), x = pixel[2];
    if (line < 0 || x >= image[2]) return {};
    const auto steps = [&](int64_t distance) {
      return stride[2] == 1 ? distance : CeilDivide(distance, stride[2]);
    };
    return {line + x, x < 0 ? steps(-x) : 0,
            std::min(steps(image[2] - x), length)};
  }

  Point image = {1, 1, 1}, places = {1, 1, 1}, taps = {1, 1, 1};
  Point stride = {1, 1, 1}, dilation = {1, 1, 1};
  Point pad_begin = {}, pad_end = {};
};

// Calls `visit` with each point of a box, in row-major order.
template <typename Visitor>
FERRY_HD void ForEachPoint(const Point& size, Visitor visit) {
  for (int64_t z = 0; z < size[0]; ++z) {
    for (int64_t y = 0; y < size[1]; ++y) {
      for (int64_t x = 0; x < size[2]; ++x) visit(Point{z, y, x});
    }
  }
}

struct MaxPool {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t plane = i / Volume(window.places) * Volume(window.image);
    const Point place = Unravel(i % Volume(window.places), window.places);
    double best = -INFINITY;
    int64_t found = -1;
    ForEachPoint(window.taps, [&](const Point& tap) {
      const int64_t at = Ravel(window.Pixel(place, tap), window.image);
      if (at < 0) return;
      const auto x = in.Load<double>(plane + at);
      if (found >= 0 && x <= best) return;
      if (std::isnan(best) && !std::isnan(x)) return;
      best = x;
      found = at;
    });
    out.Store(i, best);
    if (!indices.present()) return;
    if (column_major && found >= 0) {
      const Point at = Unravel(found, window.image);
      found = (at[2] * window.image[1] + at[1]) * window.image[0] + at[0];
    }
    indices.Set(i, plane + found);
  }

  int64_t count;
  Window window;
  View in, out, indices;
  bool column_major;
};

struct SumPool {
  enum class Divisor : uint8_t { kOne, kPixels, kPixelsAndPads };

  FERRY_HD void operator()(int64_t i) const {
    const int64_t plane = i / Volume(window.places) * Volume(window.image);
    const Point place = Unravel(i % Volume(window.places), window.places);
    double sum = 0;
    int64_t counted = 0;
    ForEachPoint(window.taps, [&](const Point& tap) {
      const Point pixel = window.Pixel(place, tap);
      const int64_t at = Ravel(pixel, window.image);
      if (at >= 0) sum += in.Load<double>(plane + at);
      // With ceil_mode a window may even reach past the padding.
      bool padding = divisor == Divisor::kPixelsAndPads;
      for (int axis = 0; axis < kSpatialRank; ++axis) {
        padding =
            padding && pixel[axis] < window.image[axis] + window.pad_end[axis];
      }
      if (at >= 0 || padding) ++counted;
    });
    out.Store(i, divisor == Divisor::kOne ? sum : sum / counted);
  }

  int64_t count;
  Window window;
  View in, out;
  Divisor divisor;
};

// Sums columns [plane, tap, place] into the pixels that they came from.
struct Fold {
  FERRY_HD void operator()(int64_t i) const {
    const Point pixel = Unravel(i % Volume(window.image), window.image);
    int64_t column = i / Volume(window.image) * Volume(window.taps);
    double sum = 0;
    ForEachPoint(window.taps, [&](const Point& tap) {
      const Point corner = window.Pixel({}, tap);
      Point place;
      for (int axis = 0; axis < kSpatialRank; ++axis) {
        const int64_t distance = pixel[axis] - corner[axis];
        place[axis] = distance % window.stride[axis] == 0
                          ? distance / window.stride[axis]
                          : -1;
      }
      const int64_t at = Ravel(place, window.places);
      if (at >= 0) sum += in.Load<double>(column * Volume(window.places) + at);
      ++column;
    });
    out.Store(i, sum);
  }

  int64_t count;
  Window window;
  View in, out;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_WINDOW_H_
