// The operators that move elements and that only the NumPy interface has.

#include <algorithm>
#include <vector>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// An axis of None joins the flattened arrays.
Results Concatenate(const Call& c) {
  std::vector<Array> parts = c.inputs_of_one_type();
  if (!c.is_none("axis")) return Cat(parts, c.integer("axis", 0));
  for (Array& part : parts) part = part.Call("flatten");
  return Cat(parts, 0);
}

Results WithMoreAxes(const Call& c) {
  std::vector<Array> arrays = c.inputs();
  for (Array& each : arrays) each = each.Call(c.stem());
  return arrays;
}

// The axis ends up before the one that is now at `start`.
Results RollAxis(const Call& c) {
  const int64_t axis = c[0].Axis(c.integer("axis"));
  int64_t start = c.integer("start", 0);
  if (start < 0) start += c[0].rank();
  return c[0].MoveAxis(axis, axis < start ? start - 1 : start);
}

// A single shift is for every axis.
Results Roll(const Call& c) {
  const Dims axes = c.ints("axis");
  Dims shifts = c.ints("shift");
  if (shifts.size() == 1 && !axes.empty())
    shifts.assign(axes.size(), shifts[0]);
  return c[0].Call("roll", {shifts, axes});
}

// For each place of the padded axis, the place that it copies.
Array PaddingSources(const Call& c, const Expr& size, int64_t before,
                     int64_t after) {
  const std::string_view mode = c.text("mode");
  const Array place = c.emitter().Iota(size + before + after) - before;
  if (mode == "edge") return place.Call("clamp", {0, size - 1});
  if (mode != "reflect" && mode != "symmetric") return c.Refuse("mode");
  if (c.text("reflect_type", "even") != "even") return c.Refuse("reflect_type");
  const Expr period = mode == "reflect" ? Max(size * 2 - 2, 1) : size * 2;
  const Array forward = place.Call("remainder", {period});
  const Array backward = -forward + (mode == "reflect" ? period : period - 1);
  return forward.Call("minimum", {backward});
}

Array PadAxis(const Call& c, const Array& x, int64_t axis, int64_t before,
              int64_t after) {
  const std::string_view mode = c.text("mode");
  if (mode != "maximum" && mode != "minimum") {
    return x.Call("index_select",
                  {axis, PaddingSources(c, x.size(axis), before, after)});
  }
  const Array extreme =
      x.Call(mode == "maximum" ? "amax" : "amin", {Dims{axis}, true});
  const auto border = [&](int64_t width) {
    return extreme.Call("expand", {WithSize(x.shape(), axis, width)});
  };
  return Cat({border(before), x, border(after)}, axis);
}

Results NumpyPad(const Call& c) {
  Array x = c[0];
  const Dims widths = c.ints("pad_width", 2 * x.rank(), 0);
  if (std::ranges::any_of(widths, [](int64_t width) { return width < 0; }))
    return c.Refuse("pad_width");
  if (c.text("mode", "constant") == "constant") {
    Dims pads;  // From the last axis on.
    for (size_t i = widths.size(); i > 0; i -= 2)
      pads.insert(pads.end(), {widths[i - 2], widths[i - 1]});
    return x.Call(
        "constant_pad_nd",
        {pads, c.real("constant_values", c.real("constant_value", 0))});
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = widths[2 * axis], after = widths[2 * axis + 1];
    if (before + after > 0) x = PadAxis(c, x, axis, before, after);
  }
  return x;
}

// A vector stands for the square matrix that has it in every row.
Results Triangle(const Call& c) {
  const Array x =
      c[0].rank() == 1 ? c[0].Call("expand", {Shape(2, c[0].size(0))}) : c[0];
  return x.Call(c.stem(), {c.integer("k", 0)});
}

constexpr Operator kNumpyLayoutOperators[] = {
    {"_npi_concatenate", Concatenate},
    {"_npi_vstack|_npi_hstack|_npi_dstack|_npi_column_stack",
     [](const Call& c) -> Results {
       return c.emitter().Call(c.stem(), {c.inputs_of_one_type()});
     }},
    {"_npi_atleast_1d|_npi_atleast_2d|_npi_atleast_3d", WithMoreAxes},
    {"_npi_moveaxis",
     [](const Call& c) -> Results {
       return c[0].Call("movedim", {c.ints("source"), c.ints("destination")});
     }},
    {"_npi_rollaxis", RollAxis},
    {"_npi_flip",
     [](const Call& c) -> Results {
       return c[0].Call("flip", {c.has("axis") ? c.ints("axis")
                                               : AxisRange(0, c[0].rank())});
     }},
    {"_npi_roll", Roll},
    {"_npi_rot90",
     [](const Call& c) -> Results {
       return c[0].Call("rot90", {c.integer("k", 1),
                                  c.has("axes") ? c.ints("axes") : Dims{0, 1}});
     }},
    {"_npi_pad", NumpyPad},
    {"_npi_tril|_npi_triu", Triangle},
    {"_npi_diag|_npi_diagflat",
     [](const Call& c) -> Results {
       return c[0].Call(c.stem(), {c.integer("k", 0)});
     }},
};

}  // namespace

std::span<const Operator> NumpyLayoutOperators() {
  return kNumpyLayoutOperators;
}

}  // namespace ferry::mxnet
