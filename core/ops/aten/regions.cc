// torchvision's pooling of regions, where ONNX has no operator that gives its
// numbers. A region is divided into bins. A loop visits the pixels or samples
// of all bins at once, so memory stays that of the result.

#include <functional>
#include <limits>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/aten/spectrum.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Tensors about regions have the axes [region, channel, bin row, bin column],
// or a size of 1 for those that they do not depend on.
class Regions {
 public:
  explicit Regions(const Call& c)
      : call_(c),
        x_(c.self()),
        rois_(c.tensor("rois")),
        bins_{c.size("pooled_height"), c.size("pooled_width")} {
    c.Check(x_.rank() == 4 && IsFloat(x_.dtype()) && rois_.rank() == 2 &&
                rois_.dtype() == x_.dtype(),
            "it needs images and regions of one float type");
    // Their rounding moves the edges of bins by whole pixels.
    if (IsHalf(x_.dtype()))
      c.builder().Unsupported("a region of 16-bit floats");
    c.builder().Require(Eq(rois_.size(1), 5), "a region is five numbers");
    c.builder().Require(Gt(bins_[0], 0) && Gt(bins_[1], 0),
                        "there are no bins");
    c.builder().Require(Gt(x_.size(2), 0) && Gt(x_.size(3), 0),
                        "an axis is empty");
  }

  // `axis` is 0 for rows and 1 for columns.
  Expr bins(int axis) const { return bins_[axis]; }
  Expr pixels(int axis) const { return x_.size(2 + axis); }
  Val BinNumbers(int axis) const {
    return x_.builder()
        .Iota(bins_[axis], x_.dtype())
        .WithTrailingAxes(1 - axis);
  }
  // In pixels of the input. `corner` is 0 for the first and 1 for the second.
  Val Edge(int axis, int corner) const {
    return Field(2 + 2 * corner - axis) * call_.real("spatial_scale");
  }

  Val AllChannels() const {
    return x_.builder().Iota(x_.size(1)).WithTrailingAxes(2);
  }
  // In position-sensitive pooling, each bin reads channels of its own.
  Val ChannelsOfBins() const {
    return x_.builder()
        .Iota(x_.size(1))
        .View(Joined({FloorDiv(x_.size(1), Product(bins_))}, bins_));
  }
  Shape ResultShape(const Val& channels) const {
    return Joined({rois_.size(0), channels.size(0)}, bins_);
  }
  // Gives what reads these channels at row * width + column.
  std::function<Val(const Val&)> Reader(const Val& channels) const {
    const Val start = (Field(0).To(DType::kI64) * x_.size(1) + channels) *
                      (pixels(0) * pixels(1));
    return [start, flat = x_.Flatten()](const Val& place) {
      return flat.Take(0, start + place);
    };
  }

 private:
  Val Field(int index) const {
    return rois_.Select(1, index).WithTrailingAxes(3);
  }

  const Call& call_;
  Val x_, rois_;
  Shape bins_;
};

// Calls `next` for each row below `rows` and each column below `columns`, of
// which bins have their own numbers. `inside` tells the bins that have both.
State VisitGrid(
    const Val& rows, const Val& columns, const State& initial,
    const std::function<State(const Val& row, const Val& column,
                              const Val& inside, const State&)>& next) {
  const Val width = Peak(columns.Flatten());
  return Iterate(
      Peak(rows.Flatten()) * width, initial,
      [&](const Val& step, const State& state) {
        const Val row = Quotient(step, width), column = step - row * width;
        return next(row, column, (row < rows) & (column < columns), state);
      });
}

// Halves go away from zero.
Val NearestPixel(const Val& edge) {
  const Val x = edge.To(DType::kF64);
  return (x.Call("sign") * Floor(Abs(x) + 0.5)).To(DType::kI64);
}

// The whole pixels of each bin along one axis.
struct PixelRange {
  Val first, count;
};

// roi_pool includes the far edge of a region, and ps_roi_pool leaves out both
// that and the last pixel of the image.
PixelRange PixelsOfBins(const Regions& regions, int axis, bool inclusive) {
  const int beyond = inclusive ? 1 : 0;
  const Val start = NearestPixel(regions.Edge(axis, 0)),
            end = NearestPixel(regions.Edge(axis, 1));
  const Val bin = regions.BinNumbers(axis);
  const Val size =
      Maximum(end - start + beyond, 1).To(bin.dtype()) / regions.bins(axis);
  const auto in_image = [&](const Val& offset) {
    return Minimum(Maximum(offset.To(DType::kI64) + start, 0),
                   regions.pixels(axis) - 1 + beyond);
  };
  const Val first = in_image(Floor(bin * size));
  return {first, in_image(((bin + 1) * size).Call("ceil")) - first};
}

Arg RoiPool(const Call& c) {
  const Regions regions(c);
  const PixelRange rows = PixelsOfBins(regions, 0, true),
                   columns = PixelsOfBins(regions, 1, true);
  const Val channels = regions.AllChannels();
  const auto read = regions.Reader(channels);
  const Shape shape = regions.ResultShape(channels);
  const Val lowest = c.builder().Tensor(
      double{std::numeric_limits<float>::lowest()}, c.self().dtype());
  const State best = VisitGrid(
      rows.count, columns.count,
      {Where(rows.count * columns.count > 0, lowest, 0).Expand(shape),
       c.builder().Full(shape, -1, DType::kI32)},
      [&](const Val& row, const Val& column, const Val& inside,
          const State& state) -> State {
        const Val place = Where(
            inside,
            (rows.first + row) * regions.pixels(1) + columns.first + column, 0);
        const Val value = read(place), wins = inside & (value > state[0]);
        return {Where(wins, value, state[0]),
                Where(wins, place.To(DType::kI32), state[1])};
      });
  return best;
}

Arg PositionSensitivePool(const Call& c) {
  const Regions regions(c);
  const PixelRange rows = PixelsOfBins(regions, 0, false),
                   columns = PixelsOfBins(regions, 1, false);
  const Val channels = regions.ChannelsOfBins();
  const auto read = regions.Reader(channels);
  const Shape shape = regions.ResultShape(channels);
  const State sum = VisitGrid(
      rows.count, columns.count, {c.builder().Full(shape, 0, c.self().dtype())},
      [&](const Val& row, const Val& column, const Val& inside,
          const State& state) -> State {
        const Val place =
            (rows.first + row) * regions.pixels(1) + columns.first + column;
        return {state[0] + Where(inside, read(Where(inside, place, 0)), 0)};
      });
  return Tuple({sum[0] / Maximum(rows.count * columns.count, 1),
                channels.To(DType::kI32).Expand(shape)});
}

// The evenly spaced samples of each bin along one axis.
class Samples {
 public:
  // A sample lies between two pixels, and `share` is that of the second.
  struct Place {
    Val pixels[2], share, exists;
  };

  Samples(const Regions& regions, int axis, int64_t ratio)
      : pixels_(regions.pixels(axis)) {
    const Val start = regions.Edge(axis, 0) - 0.5;
    size_ = (regions.Edge(axis, 1) - 0.5 - start) / regions.bins(axis);
    start_ = regions.BinNumbers(axis) * size_ + start;
    count_ = ratio > 0 ? start.builder().Tensor(ratio, DType::kI64)
                       : size_.Call("ceil").To(DType::kI64);
    // A region may be far larger than the image, so only the samples near that
    // are visited.
    const auto sample_at = [&](const Expr& pixel, int margin) {
      const Val sample = Floor((pixel - start_) / size_ * count_) + margin;
      return Where(sample > 0, Minimum(sample, count_), 0).To(DType::kI64);
    };
    first_ = ratio > 0 ? count_ * 0 : sample_at(-1, -1);
    visited_ = ratio > 0 ? count_ : sample_at(pixels_, 2) - first_;
  }

  const Val& count() const { return count_; }
  const Val& visited() const { return visited_; }
  Place At(const Val& visit) const {
    const Val sample = first_ + visit;
    const Val at = start_ + (sample.To(size_.dtype()) + 0.5) * size_ / count_;
    const Val exists = (at >= -1) & (at <= pixels_);
    const Val inside = Minimum(Where(exists & (at > 0), at, 0), pixels_ - 1);
    const Val low = inside.To(DType::kI64);
    return {{low, Minimum(low + 1, pixels_ - 1)}, inside - low, exists};
  }

 private:
  Expr pixels_;
  Val start_, size_, count_, first_, visited_;
};

Arg PositionSensitiveAlign(const Call& c) {
  const Regions regions(c);
  const Samples rows(regions, 0, c.integer("sampling_ratio")),
      columns(regions, 1, c.integer("sampling_ratio"));
  const Val channels = regions.ChannelsOfBins();
  const auto read = regions.Reader(channels);
  const Shape shape = regions.ResultShape(channels);
  const State sum = VisitGrid(
      rows.visited(), columns.visited(),
      {c.builder().Full(shape, 0, c.self().dtype())},
      [&](const Val& row, const Val& column, const Val& inside,
          const State& state) -> State {
        const Samples::Place y = rows.At(row), x = columns.At(column);
        const auto along_row = [&](const Val& pixel) {
          const Val start = pixel * regions.pixels(1);
          return read(start + x.pixels[0]) * (1 - x.share) +
                 read(start + x.pixels[1]) * x.share;
        };
        const Val upper = along_row(y.pixels[0]) * (1 - y.share);
        const Val value = upper + along_row(y.pixels[1]) * y.share;
        return {state[0] + Where(inside & y.exists & x.exists, value, 0)};
      });
  return Tuple({sum[0] / (rows.count() * columns.count()),
                channels.To(DType::kI32).Expand(shape)});
}

#define FERRY_POOLED(name)                                               \
  "torchvision::" name                                                   \
  "(Tensor input, Tensor rois, float spatial_scale, int pooled_height, " \
  "int pooled_width"
// One lies inside the image, one crosses its edges, and one misses it.
#define FERRY_REGIONS "f32[3,5]{1,1,3,9,8.2,0,-3,2,17,6.5,1,30,30,36,38}, 0.5, "

constexpr OpDef kRegionOps[] = {
    Composite(FERRY_POOLED("roi_pool") ")",
              "f32[2,2,6,7], " FERRY_REGIONS
              "2, 3; f32[1,1,2,2]{nan,1,-inf,1}, "
              "f32[2,5]{0,0,0,1,1,0,1,1,0,0}, 1.0, 1, 2",
              RoiPool),
    Composite(FERRY_POOLED("ps_roi_pool") ")",
              "f32[2,8,6,7], " FERRY_REGIONS "2, 2", PositionSensitivePool),
    Composite(FERRY_POOLED("ps_roi_align") ", int sampling_ratio)",
              "f32[2,8,6,7], " FERRY_REGIONS
              "2, 2, -1; f32[2,6,4,7], " FERRY_REGIONS "1, 3, 2",
              PositionSensitiveAlign),
};

#undef FERRY_POOLED
#undef FERRY_REGIONS

}  // namespace

std::span<const OpDef> RegionOps() { return kRegionOps; }

}  // namespace ferry::ops
