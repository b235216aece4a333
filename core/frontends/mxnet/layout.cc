// Operators that move elements: joining, cutting, padding and repeating.

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

Results Transpose(const Call& c) {
  Dims order = c.ints("axes");
  if (order.empty()) {
    order = AxisRange(0, c[0].rank());
    std::ranges::reverse(order);
  }
  return c[0].Permute(order);
}

Results Squeezed(const Call& c, std::vector<Array> parts, int64_t axis) {
  if (!c.flag("squeeze_axis")) return parts;
  for (Array& part : parts)
    part = part.Reshape(WithoutAxis(part.shape(), axis));
  return parts;
}

int64_t CountParts(const Call& c, std::string_view attribute) {
  constexpr int64_t kMaxParts = 100'000;
  const int64_t count = c.integer(attribute);
  if (count >= 1 && count <= kMaxParts) return count;
  c.Refuse(attribute);
  return 1;
}

Results SplitEvenly(const Call& c, int64_t axis, int64_t count) {
  const Expr size = c[0].size(axis),
             each = c.flag("squeeze_axis") ? 1 : FloorDiv(size, count);
  c.emitter().Require(Eq(each * count, size),
                      "the axis cannot be split into that many parts");
  return Squeezed(c, c[0].Parts("split_with_sizes", {Shape(count, each), axis}),
                  axis);
}

// The first parts take what is left over.
Results SplitInSections(const Call& c, int64_t axis) {
  const int64_t count = CountParts(c, "sections");
  if (c.flag("squeeze_axis")) return SplitEvenly(c, axis, count);
  return c[0].Parts("tensor_split", {count, axis});
}

// `indices` holds where each part starts.
Results SplitAt(const Call& c, int64_t given_axis) {
  const int64_t axis = c[0].Axis(given_axis);
  if (c.integer("sections", 0) > 0) return SplitInSections(c, axis);
  const Dims starts = c.ints("indices");
  std::vector<Array> parts;
  parts.reserve(starts.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    parts.push_back(c[0].Slice(
        axis, starts[i], i + 1 < starts.size() ? Arg(starts[i + 1]) : Arg()));
  }
  return Squeezed(c, std::move(parts), axis);
}

Results Slice(const Call& c) {
  const std::vector<std::optional<int64_t>> begins = c.optional_ints("begin"),
                                            ends = c.optional_ints("end"),
                                            steps = c.optional_ints("step");
  if (ends.size() != begins.size()) return c.Refuse("end");
  Array x = c[0];
  for (size_t axis = 0; axis < begins.size(); ++axis) {
    const int64_t step = axis < steps.size() ? steps[axis].value_or(1) : 1;
    // Going backwards is going forwards in the flipped array.
    const auto bound = [&](std::optional<int64_t> at) {
      return !at ? Arg() : Arg(step < 0 ? -1 - *at : *at);
    };
    if (step < 0) x = x.Call("flip", {Dims{static_cast<int64_t>(axis)}});
    x = x.Slice(axis, bound(begins[axis]), bound(ends[axis]), std::abs(step));
  }
  return x;
}

Results SliceAxis(const Call& c) {
  // MXNet refuses an end beyond the axis.
  const int64_t axis = c.integer("axis"), begin = c.integer("begin");
  const Expr size = c[0].size(axis),
             start = begin < 0 ? size + begin : Expr(begin);
  const int64_t end = c.integer("end", 0);
  const Expr stop = !c.has("end") ? size : end < 0 ? size + end : Expr(end);
  return c[0].Narrow(axis, start, stop - start);
}

Results SliceLike(const Call& c) {
  Array x = c[0];
  Dims axes = c.ints("axes");
  if (axes.empty()) axes = AxisRange(0, x.rank());
  for (const int64_t axis : axes)
    x = x.Narrow(axis, 0, c[1].size(x.Axis(axis)));
  return x;
}

Results Crop(const Call& c) {
  const Dims offsets = c.ints("offset", 2, 0), sizes = c.ints("h_w", 2, 0);
  Array x = c[0];
  for (const int i : {0, 1}) {
    const Expr size = c.count() > 1 ? c[1].size(i + 2) : Expr(sizes[i]);
    x = x.Narrow(i + 2,
                 c.flag("center_crop") ? FloorDiv(x.size(i + 2) - size, 2)
                                       : Expr(offsets[i]),
                 size);
  }
  return x;
}

Results Pad(const Call& c) {
  const Dims widths = c.ints("pad_width", 2 * c[0].rank(), 0);
  const std::string_view mode = c.text("mode");
  if (widths.size() < 6 ||
      std::count(widths.begin(), widths.begin() + 4, 0) != 4) {
    return c.Refuse("pad_width");
  }
  Dims pads;  // From the last axis on.
  for (size_t i = widths.size(); i > 4; i -= 2)
    pads.insert(pads.end(), {widths[i - 2], widths[i - 1]});
  if (mode == "constant")
    return c[0].Call("constant_pad_nd", {pads, c.real("constant_value", 0)});
  if (mode != "edge" && mode != "reflect") return c.Refuse("mode");
  return c[0].Call("pad", {pads, mode == "edge" ? "replicate" : "reflect"});
}

Array RepeatEach(const Call& c, const Array& x, int64_t axis,
                 const Dims& counts) {
  if (counts.empty()) return c.Refuse("repeats");
  c.emitter().Require(Eq(x.size(axis), std::ssize(counts)),
                      "the repeats are not one for each element");
  std::vector<Array> parts;
  parts.reserve(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 0) return c.Refuse("repeats");
    parts.push_back(
        x.Narrow(axis, i, 1)
            .Call("expand", {WithSize(x.shape(), axis, counts[i])}));
  }
  return Cat(parts, axis);
}

Results Repeat(const Call& c) {
  const Array x = c.has("axis") ? c[0] : c[0].Reshape({Product(c[0].shape())});
  const int64_t axis = x.Axis(c.integer("axis", 0));
  const Dims counts = c.ints("repeats");
  if (counts.size() != 1) return RepeatEach(c, x, axis, counts);
  const int64_t times = counts[0];
  return x.Unsqueeze(axis + 1)
      .Call("expand", {WithAxis(x.shape(), axis + 1, times)})
      .Reshape(WithSize(x.shape(), axis, x.size(axis) * times));
}

constexpr Operator kLayoutOperators[] = {
    {"transpose|_npi_transpose", Transpose},
    {"SwapAxis|swapaxes",
     [](const Call& c) -> Results {
       return c[0].Call("transpose",
                        {c.integer("dim1", 0), c.integer("dim2", 0)});
     }},
    {"Concat|concat|_rnn_param_concat",
     [](const Call& c) -> Results {
       return Cat(c.inputs_of_one_type(), c.integer("dim", 1));
     }},
    {"stack|_npi_stack",
     [](const Call& c) -> Results {
       return c.emitter().Call("stack",
                               {c.inputs_of_one_type(), c.integer("axis", 0)});
     }},
    {"SliceChannel|split",
     [](const Call& c) {
       return SplitEvenly(c, c[0].Axis(c.integer("axis", 1)),
                          CountParts(c, "num_outputs"));
     }},
    {"_split_v2",
     [](const Call& c) { return SplitAt(c, c.integer("axis", 1)); }},
    {"_npi_hsplit",
     [](const Call& c) { return SplitAt(c, c[0].rank() > 1 ? 1 : 0); }},
    {"_npi_dsplit", [](const Call& c) { return SplitAt(c, 2); }},
    {"slice|crop", Slice},
    {"slice_axis", SliceAxis},
    {"slice_like", SliceLike},
    {"Crop", Crop},
    {"Pad|pad", Pad},
    {"reverse|flip",
     [](const Call& c) -> Results {
       return c[0].Call("flip", {c.ints("axis")});
     }},
    {"tile",
     [](const Call& c) -> Results {
       return c[0].Call("tile", {c.ints("reps")});
     }},
    {"repeat|_npi_repeats", Repeat},
};

}  // namespace

std::span<const Operator> LayoutOperators() { return kLayoutOperators; }

}  // namespace ferry::mxnet
