#include "ferry/runtime/ops/windows.h"

#include <algorithm>

namespace ferry::runtime {
namespace {

using kernels::kSpatialRank;
using kernels::Point;
using kernels::Window;

// Sizes and steps below this cannot overflow the arithmetic of a window.
constexpr int64_t kMaxExtent = 1 << 30;

enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

AutoPad AutoPadOf(Call& c) {
  return c.Choice<AutoPad>("auto_pad",
                           {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Point Checked(Compute& c, std::string_view what, const Dims& sizes, size_t rank,
              int64_t lowest, int64_t fill) {
  const auto fits = [&](int64_t size) {
    return size >= lowest && size <= kMaxExtent;
  };
  if (sizes.size() == rank && std::ranges::all_of(sizes, fits))
    return ToPoint(sizes, fill);
  c.Fail(what, " ", sizes, " is not valid for ", rank, " spatial axes");
  return ToPoint({}, fill);
}

// Of an attribute whose lowest value is also its default.
Point Listed(Call& c, std::string_view name, const Dims& sizes, size_t rank,
             int64_t lowest) {
  return sizes.empty() ? ToPoint({}, lowest)
                       : Checked(c, name, sizes, rank, lowest, lowest);
}

Window ReadAttributes(Call& c, size_t rank, const Dims& taps) {
  const Dims& pads = c.attribute("pads").ints;
  if (rank == 0 || rank > kSpatialRank)
    c.Unsupported("windows must have 1 to ", kSpatialRank, " axes");
  if (!pads.empty() && pads.size() != 2 * rank)
    c.Fail("pads ", pads, " is not valid for ", rank, " spatial axes");
  if (CountElements(taps).value_or(INT64_MAX) > kMaxExtent)
    c.Fail("the window ", taps, " is not valid");
  if (c.Has("kernel_shape") && c.attribute("kernel_shape").ints != taps)
    c.Fail("kernel_shape is not that of the weights, ", taps);
  return {.taps = Checked(c, "the window", taps, rank, 1, 1),
          .stride = Listed(c, "strides", c.attribute("strides").ints, rank, 1),
          .dilation =
              Listed(c, "dilations", c.attribute("dilations").ints, rank, 1),
          .pad_begin = Listed(c, "pads", Part(pads, 0, rank), rank, 0),
          .pad_end = Listed(c, "pads", Part(pads, rank), rank, 0)};
}

int64_t Reach(const Window& window, int axis) {
  return (window.taps[axis] - 1) * window.dilation[axis] + 1;
}

void SplitPadding(Window& window, int axis, int64_t total, bool more_at_end) {
  const int64_t half = total >> 1;  // Rounds down a negative total too.
  window.pad_begin[axis] = more_at_end ? half : total - half;
  window.pad_end[axis] = total - window.pad_begin[axis];
}

std::optional<Window> Finish(Compute& c, const Window& window) {
  for (const Point& size : {window.image, window.places}) {
    if (!CountElements(FromPoint(size, kSpatialRank)))
      return c.Fail("the window does not fit its input");
  }
  return c.ok() ? std::optional(window) : std::nullopt;
}

}  // namespace

Point ToPoint(const Dims& sizes, int64_t fill) {
  Point point = {fill, fill, fill};
  std::ranges::copy_backward(Part(sizes, 0, kSpatialRank), point.end());
  return point;
}

Dims FromPoint(const Point& point, int rank) {
  return {point.end() - rank, point.end()};
}

bool CheckImage(Compute& c, const Tensor& x) {
  if (x.rank() < 3) c.Fail(x, " has no spatial axes");
  if (x.rank() > 2 + kSpatialRank)
    c.Unsupported(x, " has more than ", kSpatialRank, " spatial axes");
  return c.ok();
}

std::optional<Window> SlidingWindow(Call& c, const Dims& image,
                                    const Dims& taps) {
  Window window = ReadAttributes(c, image.size(), taps);
  window.image = Checked(c, "the image", image, image.size(), 0, 1);
  const AutoPad automatic = AutoPadOf(c);
  for (int axis = 0; axis < kSpatialRank; ++axis) {
    const int64_t size = window.image[axis], stride = window.stride[axis],
                  reach = Reach(window, axis);
    int64_t& places = window.places[axis];
    if (automatic >= AutoPad::kSameUpper) {
      places = kernels::CeilDivide(size, stride);
      SplitPadding(window, axis,
                   std::max<int64_t>((places - 1) * stride + reach - size, 0),
                   automatic == AutoPad::kSameUpper);
      continue;
    }
    if (automatic == AutoPad::kValid) SplitPadding(window, axis, 0, true);
    const bool ceil = c.Flag("ceil_mode") && automatic == AutoPad::kNotSet;
    const int64_t slack = size + window.pad_begin[axis] + window.pad_end[axis] -
                          reach + (ceil ? stride - 1 : 0);
    if (slack < 0)
      return c.Fail("the window ", taps, " is larger than the padded image ",
                    image);
    places = slack / stride + 1;
    // The last window must start before the padding at the end does.
    if (ceil && (places - 1) * stride >= size + window.pad_begin[axis])
      --places;
  }
  return Finish(c, window);
}

std::optional<Window> TransposedWindow(Call& c, const Dims& places,
                                       const Dims& taps) {
  const size_t rank = places.size();
  Window window = ReadAttributes(c, rank, taps);
  window.places = Checked(c, "the input", places, rank, 0, 1);
  const Point extra =
      Listed(c, "output_padding", c.attribute("output_padding").ints, rank, 0);
  const Dims& wanted = c.attribute("output_shape").ints;
  if (!wanted.empty())
    window.image = Checked(
        c, "output_shape",
        Part(wanted, std::ssize(wanted) - std::ssize(places)), rank, 0, 1);
  const AutoPad automatic = AutoPadOf(c);
  for (int axis = 0; axis < kSpatialRank; ++axis) {
    const int64_t full = (window.places[axis] - 1) * window.stride[axis] +
                         Reach(window, axis) + extra[axis];
    int64_t& size = window.image[axis];
    if (wanted.empty() && automatic < AutoPad::kSameUpper) {
      size = full - window.pad_begin[axis] - window.pad_end[axis];
      continue;
    }
    if (wanted.empty()) size = window.places[axis] * window.stride[axis];
    SplitPadding(window, axis, std::max<int64_t>(full - size, 0),
                 automatic == AutoPad::kSameUpper);
  }
  return Finish(c, window);
}

}  // namespace ferry::runtime
