#include "ferry/runtime/cpu/depthwise.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/cpu/tile.h"

namespace ferry::runtime {
namespace {

// A padded copy of a plane, dealt out to one grid for each remainder by the
// strides. Under any tap, neighbouring places then see neighbouring elements.
class PhaseGrids {
 public:
  explicit PhaseGrids(const kernels::Window& window)
      : window_(window), height_(Side(window, 1)), width_(Side(window, 2)) {}

  // Whether the copy is not far larger than the plane.
  static bool Suit(const kernels::Window& window) {
    const auto padded = [&](int axis) {
      return static_cast<double>(Side(window, axis)) * window.stride[axis];
    };
    return window.image[0] == 1 && window.taps[0] == 1 &&
           window.places[0] == 1 && window.pad_begin[0] == 0 &&
           window.pad_begin[1] >= 0 && window.pad_begin[2] >= 0 &&
           padded(1) * padded(2) <= 4.0 * kernels::Volume(window.image) + 4096;
  }

  int64_t width() const { return width_; }
  int64_t size() const {
    return window_.stride[1] * window_.stride[2] * height_ * width_;
  }

  // Of a pixel of the padded plane.
  int64_t Offset(int64_t y, int64_t x) const {
    const int64_t down = window_.stride[1], across = window_.stride[2];
    return ((y % down * across + x % across) * height_ + y / down) * width_ +
           x / across;
  }

  // Leaves the padding as it is.
  void Fill(const char* plane, float* grids) const {
    const int64_t length = window_.image[2], step = window_.stride[2],
                  top = window_.pad_begin[1], left = window_.pad_begin[2],
                  lines = std::min(window_.image[1],
                                   height_ * window_.stride[1] - top),
                  used = std::min(length, width_ * step - left);
    for (int64_t y0 = 0; y0 < std::min(window_.stride[1], lines); ++y0) {
      for (int64_t x0 = 0; x0 < std::min(step, used); ++x0) {
        float* to = grids + Offset(top + y0, left + x0);
        const int64_t count = kernels::CeilDivide(used - x0, step);
        for (int64_t y = y0; y < lines; y += window_.stride[1], to += width_) {
          const char* const from = plane + (y * length + x0) * sizeof(float);
          if (step == 1) {
            std::memcpy(to, from, count * sizeof(float));
            continue;
          }
          for (int64_t x = 0; x < count; ++x)
            std::memcpy(to + x, from + x * step * sizeof(float), sizeof(float));
        }
      }
    }
  }

 private:
  static int64_t Side(const kernels::Window& window, int axis) {
    return window.places[axis] + (window.taps[axis] - 1) *
                                     window.dilation[axis] /
                                     window.stride[axis];
  }

  const kernels::Window& window_;
  int64_t height_, width_;  // Of each grid.
};

}  // namespace

bool RunDepthwise(Cpu& cpu, const kernels::Product& product) {
  const kernels::Window& window = product.window;
  if (!product.convolves || product.rows != 1 ||
      product.out.dtype != DType::kF32 || product.depth > kBlockDepth ||
      product.depth != kernels::Volume(window.taps) ||
      !PhaseGrids::Suit(window))
    return false;
  const Job job(cpu.routines, product);
  const PhaseGrids layout(window);
  std::vector<int64_t> offsets;
  kernels::ForEachPoint(window.taps, [&](const kernels::Point& tap) {
    offsets.push_back(layout.Offset(tap[1] * window.dilation[1],
                                    tap[2] * window.dilation[2]));
  });
  // The sums run across the grid's lines, so a few of them are for no place.
  const int64_t count =
      (window.places[1] - 1) * layout.width() + window.places[2];
  const auto convolve = [&](int64_t begin, int64_t end) {
    std::vector<float> grids(layout.size() + TapSums::kMaxExcess),
        sums(count + TapSums::kMaxExcess);
    for (int64_t batch = begin; batch < end; ++batch) {
      const auto at = product.batch.Offsets(batch);
      layout.Fill(product.b.view.data + at[1] * sizeof(float), grids.data());
      cpu.routines.products.sum_taps(
          {product.a.view.data + at[0] * sizeof(float), offsets.data(),
           product.depth, grids.data(), count, sums.data()});
      FinishPlane(job, batch, sums.data(), layout.width());
    }
  };
  cpu.threads.ForRanges(product.batches, count * (product.depth / 8 + 2),
                        convolve);
  return true;
}

}  // namespace ferry::runtime
