#include "ferry/runtime/cpu/packing.h"

#include <algorithm>
#include <vector>

namespace ferry::runtime {
namespace {

// The pixels of a plane that one tap of a window sees at some places.
class TapView {
 public:
  void Set(const kernels::Window& window, int64_t tap_index, Span places,
           int64_t lanes) {
    const kernels::Point tap = kernels::Unravel(tap_index, window.taps);
    kernels::Point place = kernels::Unravel(places.start, window.places);
    // Such a step is never taken, and might overflow.
    const int64_t step = std::min(window.stride[2], window.image[2]);
    parts.clear();
    lowest = highest = 0;
    int64_t covered = 0;  // The packets before this column have a part.
    const auto skip_to = [&](int64_t column) {
      for (; covered < column; covered += lanes)
        parts.push_back({0, static_cast<int32_t>(covered), 0});
    };
    for (int64_t j = 0, length = 0; j < places.size; j += length) {
      length = std::min(window.places[2] - place[2], places.size - j);
      const auto [origin, begin, end] = window.Inside(place, tap, length);
      for (int64_t x = j + begin; x < j + end; x = covered) {
        const int64_t column = x & -lanes,
                      stop = std::min(column + lanes, j + end);
        skip_to(column);
        covered = column + lanes;
        Add({origin + begin * window.stride[2] + (column - j - begin) * step,
             static_cast<int32_t>(column),
             (1U << (stop - column)) - (1U << (x - column))});
      }
      place = place[1] + 1 < window.places[1]
                  ? kernels::Point{place[0], place[1] + 1, 0}
                  : kernels::Point{place[0] + 1, 0, 0};
    }
    skip_to(places.size);
  }

  std::vector<PacketPart> parts;
  int64_t lowest = 0, highest = 0;  // Bounds of the offsets.

 private:
  // Lines that follow each other in both the image and b share a part.
  void Add(const PacketPart& part) {
    if (!parts.empty() && parts.back().column == part.column &&
        parts.back().offset == part.offset) {
      parts.back().lanes |= part.lanes;
      return;
    }
    lowest = std::min(lowest, part.offset);
    highest = std::max(highest, part.offset);
    parts.push_back(part);
  }
};

// Tap by tap, because a tap looks at the same pixels of every plane.
void PackImage(const BlockMultiplier& multiplier,
               const kernels::Product& product, const char* b, Block block,
               const PanelCopy& whole) {
  constexpr int64_t kKeptTaps = 64;
  const kernels::Window& window = product.window;
  const kernels::View& image = product.b.view;
  const int64_t size = image.element_size, taps = kernels::Volume(window.taps),
                plane_bytes = kernels::Volume(window.image) * size,
                step = std::min(window.stride[2], window.image[2]);
  // The blocks of the same columns follow each other, from depth 0 on.
  thread_local std::vector<TapView> views;
  const bool keeps = taps <= kKeptTaps && product.depth > kBlockDepth;
  views.resize(std::max<size_t>(views.size(), keeps ? taps : 1));
  for (int64_t top = 0; top < std::min(taps, block.depth.size); ++top) {
    const int64_t first = block.depth.start + top;
    TapView& view = views[keeps ? first % taps : 0];
    if (!keeps || block.depth.start == 0)
      view.Set(window, first % taps, block.columns, multiplier.lanes);
    const int64_t planes = kernels::CeilDivide(block.depth.size - top, taps),
                  start = b - image.data + first / taps * plane_bytes;
    const auto gather = [&](int64_t begin, int64_t end, bool reads_packets) {
      if (begin >= end) return;
      multiplier.gather({{.rows = end - begin,
                          .from = image.data + start + begin * plane_bytes,
                          .from_row = plane_bytes,
                          .from_column = step * size,
                          .to = whole.to + (top + begin * taps) * whole.to_row,
                          .to_row = taps * whole.to_row,
                          .to_panel = whole.to_panel},
                         view.parts.data(),
                         view.parts.data() + view.parts.size(),
                         reads_packets});
    };
    // Whole packets of the first and last planes may reach outside the image.
    const auto is_inside = [&](int64_t plane) {
      const int64_t at = start + plane * plane_bytes;
      return at + view.lowest * size >= 0 &&
             at + (view.highest + multiplier.lanes * step) * size <=
                 image.bytes;
    };
    int64_t begin = 0, end = planes;
    while (begin < end && !is_inside(begin)) ++begin;
    while (begin < end && !is_inside(end - 1)) --end;
    gather(0, begin, false);
    gather(begin, end, true);
    gather(end, planes, false);
  }
}

const char* StartOf(const kernels::Product& product, const char* b,
                    Block block) {
  return b + product.b.At(block.depth.start, block.columns.start) *
                 product.b.view.element_size;
}

}  // namespace

void PackBlock(const BlockMultiplier& multiplier,
               const kernels::Product& product, const char* b, Block block,
               char* packed, int64_t panel_depth) {
  const int64_t size = product.b.view.element_size,
                line = multiplier.panel_width * size;
  PanelCopy copy = {.rows = block.depth.size,
                    .columns = block.columns.size,
                    .from_row = product.b.row_stride * size,
                    .from_column = product.b.column_stride * size,
                    .to = packed,
                    .to_row = line,
                    .to_panel = panel_depth * line};
  if (product.convolves) return PackImage(multiplier, product, b, block, copy);
  copy.from = StartOf(product, b, block);
  multiplier.pack(copy);
}

MemoryRows SourceOfBlock(const kernels::Product& product, const char* b,
                         Block block) {
  const kernels::Matrix& matrix = product.b;
  const int64_t size = matrix.view.element_size;
  if (product.convolves) return {};
  if (matrix.column_stride == 1) {
    return {StartOf(product, b, block), block.depth.size,
            block.columns.size * size, matrix.row_stride * size};
  }
  return {StartOf(product, b, block), block.columns.size,
          block.depth.size * size, matrix.column_stride * size};
}

}  // namespace ferry::runtime
