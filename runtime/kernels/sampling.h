// Kernels that read images between their pixels.
#ifndef FERRY_RUNTIME_KERNELS_SAMPLING_H_
#define FERRY_RUNTIME_KERNELS_SAMPLING_H_

#include <array>
#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/resample.h"
#include "ferry/runtime/kernels/window.h"

namespace ferry::runtime::kernels {

using Position = std::array<double, kSpatialRank>;

// Interpolates in the planes of an image.
struct Sampler {
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  // Brings a coordinate into the image, unless the padding is zeros.
  FERRY_HD double Confine(double x, int64_t size) const {
    if (padding == Padding::kZeros) return x;
    if (padding == Padding::kReflection) {
      const double low = align_corners ? 0 : -0.5,
                   span = align_corners ? size - 1 : size;
      x = span == 0
              ? 0
              : low + span -
                    std::fabs(std::fmod(std::fabs(x - low), 2 * span) - span);
    }
    return std::fmin(std::fmax(x, 0.0), size - 1.0);
  }

  // With `peak`, the largest weighted pixel instead of their sum.
  FERRY_HD double At(int64_t plane, Position x, bool peak = false) const {
    const int64_t width = mode == Interpolation::kNearest  ? 1
                          : mode == Interpolation::kLinear ? 2
                                                           : 4;
    Point taps = {1, 1, 1};
    Position first = {};
    for (int axis = kSpatialRank - rank; axis < kSpatialRank; ++axis) {
      if (mode != Interpolation::kCubic) x[axis] = Confine(x[axis], size[axis]);
      taps[axis] = width;
      first[axis] = width == 1 ? std::nearbyint(x[axis])
                               : std::floor(x[axis]) - (width == 4 ? 1 : 0);
    }
    double result = peak ? -INFINITY : 0;
    ForEachPoint(taps, [&](const Point& tap) {
      double weight = 1;
      Point pixel = {};
      for (int axis = kSpatialRank - rank; axis < kSpatialRank; ++axis) {
        const double at = first[axis] + tap[axis];
        if (width > 1) weight *= FilterWeight(mode, at - x[axis], -0.75);
        pixel[axis] = Convert<int64_t>(Confine(at, size[axis]));
      }
      const int64_t at = Ravel(pixel, size);
      const double term =
          at < 0 ? 0 : weight * image.Load<double>(plane * Volume(size) + at);
      result = peak ? std::fmax(result, term) : result + term;
    });
    return result;
  }

  View image;
  Point size;
  int rank;
  Interpolation mode = Interpolation::kLinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
};

struct GridSample {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t plane = i / points,
                  point = plane / channels * points + i % points;
    Position x = {};
    for (int j = 0; j < sampler.rank; ++j) {
      // A grid lists the last axis first.
      const int axis = kSpatialRank - 1 - j;
      WithReal(grid.number, [&](auto zero) {
        using T = decltype(zero);
        const T shifted = grid.Load<T>(point * sampler.rank + j) + 1,
                size = sampler.size[axis];
        x[axis] = sampler.align_corners ? shifted / 2 * (size - 1)
                                        : (shifted * size - 1) / 2;
      });
    }
    out.Store(i, sampler.At(plane, x));
  }

  int64_t count, channels, points;
  Sampler sampler;
  View grid, out;
};

// The columns [image, channel, tap, place] of a deformable convolution.
struct DeformedColumns {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t places = Volume(window.places), taps = Volume(window.taps);
    const int64_t place = i % places, tap = i / places % taps,
                  plane = i / places / taps;
    const int64_t slot = plane / channels_per_offset * taps + tap;
    const Point pixel =
        window.Pixel(Unravel(place, window.places), Unravel(tap, window.taps));
    Position x = {};
    for (int j = 0; j < sampler.rank; ++j) {
      const int axis = kSpatialRank - sampler.rank + j;
      x[axis] = pixel[axis] + offsets.Load<double>(
                                  (slot * sampler.rank + j) * places + place);
    }
    const double weight =
        mask.present() ? mask.Load<double>(slot * places + place) : 1;
    out.Store(i, weight * sampler.At(plane, x));
  }

  int64_t count, channels_per_offset;
  Window window;
  Sampler sampler;
  View offsets, mask, out;
};

struct RoiAlign {
  // Bounds the work that a region far larger than its image can ask for.
  static constexpr int64_t kMaxSamples = 1 << 12;

  FERRY_HD void operator()(int64_t i) const {
    const Point bin = Unravel(i, bins);
    const int64_t region = bin[0] / channels,
                  image = images.Get<int64_t>(region);
    if (image < 0 || image >= image_count) return bad_region.Raise(region);
    Point samples = {1, 1, 1};
    Position start = {}, step = {};
    for (int axis = 1; axis < kSpatialRank; ++axis) {
      WithReal(regions.number, [&](auto zero) {
        using T = decltype(zero);
        const T shift = half_pixel ? 0.5 : 0, factor = scale;
        const T low = regions.Load<T>(4 * region + 2 - axis) * factor - shift;
        const T extent =
            regions.Load<T>(4 * region + 4 - axis) * factor - shift - low;
        const T size = (half_pixel || extent > 1 ? extent : 1) / bins[axis];
        samples[axis] = sampling_ratio > 0 ? sampling_ratio
                                           : Convert<int64_t>(std::ceil(size));
        start[axis] = low + bin[axis] * size;
        step[axis] = size / samples[axis];
      });
      if (samples[axis] > kMaxSamples) return bad_region.Raise(region);
    }
    if (samples[1] <= 0 || samples[2] <= 0) return out.Store(i, 0.0);
    double result = maximum ? -INFINITY : 0;
    ForEachPoint(samples, [&](const Point& sample) {
      Position x = {};
      bool inside = true;
      for (int axis = 1; axis < kSpatialRank; ++axis) {
        x[axis] = start[axis] + (sample[axis] + 0.5) * step[axis];
        inside = inside && x[axis] >= -1 && x[axis] <= sampler.size[axis];
      }
      const double value =
          inside ? sampler.At(image * channels + bin[0] % channels, x, maximum)
                 : 0;
      result =
          maximum ? std::fmax(result, value) : result + value / Volume(samples);
    });
    out.Store(i, result);
  }

  int64_t count, image_count, channels;
  Point bins;
  int64_t sampling_ratio;
  double scale;
  bool half_pixel, maximum;
  Sampler sampler;
  View regions, images, out;
  Fault bad_region;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_SAMPLING_H_
