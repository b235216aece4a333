#include "ferry/core/passes/view_strides.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ferry/core/ops/slicing.h"
#include "ferry/core/passes/strides.h"
#include "ferry/core/passes/view_edits.h"

namespace ferry {
namespace {

Placement FreshCopy(const Shape& shape, bool channels_last) {
  Placement copy = InFormat(shape, channels_last);
  copy.is_copy = true;
  return copy;
}

Placement AfterReshape(SizeCase& c, const StrideStep& step, Placement x) {
  const Shape& shape = step.type.shape;
  const bool is_helper = step.op == "ferry::view";
  // Some operators only use it to give their sizes a simpler form.
  if (is_helper &&
      std::ranges::equal(x.shape, shape, [&](const Expr& a, const Expr& b) {
        return c.Holds(Eq(a, b));
      })) {
    return x;
  }
  std::optional<Placement> view = Viewed(c, x, shape);
  if (view) {
    view->exact &= !is_helper;
    return *std::move(view);
  }
  if (step.args[2].AsInt() == 0) c.RuleOut();
  return FreshCopy(shape, false);
}

Placement AfterSqueeze(SizeCase& c, const StrideStep& step, Placement x) {
  const Dims axes = step.args[1].ints();
  for (int64_t axis = std::ssize(x.shape); axis-- > 0;) {
    if (std::ranges::count(axes, axis) > 0 && c.IsOne(x.shape[axis]))
      x.strides = WithoutAxis(x.strides, axis);
  }
  if (std::ssize(x.strides) == step.type.rank()) return x;
  c.RuleOut();
  return InFormat(step.type.shape);
}

// The elements change their size, and the last axis makes up for it.
Placement AfterRetyping(const StrideStep& step, Placement x) {
  const int64_t from = SizeOf(step.from), to = SizeOf(step.type.dtype);
  if (from == to) return x;
  for (Expr& stride : x.strides) stride = FloorDiv(stride * from, to);
  x.offset = FloorDiv(x.offset * from, to);
  const bool has_unit_step = x.strides.size() <= step.type.shape.size();
  x.strides.resize(step.type.shape.size());
  if (has_unit_step) x.strides.back() = 1;
  return x;
}

Placement AfterSelection(SizeCase& c, const StrideStep& step, Placement x) {
  const int64_t axis = step.args[1].AsInt().value_or(0);
  const Expr size = x.shape[axis], stride = x.strides[axis];
  Expr first = 0;
  if (step.op == "ferry::slice") {
    first = ops::ExtentOfSlice(c.sizes(), size, step.args[2].expr(),
                               step.args[3].expr(), step.args[4].expr())
                .first;
    x.strides[axis] = stride * step.args[4].expr();
  } else if (step.op == "ferry::select") {
    first = step.args[2].expr();
    if (c.Holds(Lt(first, 0))) first = first + size;
    x.strides = WithoutAxis(x.strides, axis);
  } else if (step.op == "ferry::split") {
    for (size_t i = 0; i < step.output; ++i)
      first = first + step.args[2].items()[i].expr();
  } else {
    x.strides = WithAxis(x.strides, axis, stride * step.args[3].expr());
  }
  x.offset = x.offset + first * stride;
  return x;
}

}  // namespace

StrideStep StrideStep::Of(const Value& view) {
  const Node& node = *view.producer;
  StrideStep step = {node.op, node.args, view.type, ViewStep::Of(view).output,
                     node.input()->dtype()};
  step.args[0] = {};
  return step;
}

Placement StrideStep::Apply(SizeCase& c, Placement x) const {
  const bool channels_last = args.size() > 1 && args[1].text() != "contiguous";
  if (op == "ferry::view" || op == "aten::view") {
    x = AfterReshape(c, *this, std::move(x));
  } else if (op == "ferry::contiguous") {
    if (args[1].text() == "unknown") c.GiveUp();
    if (!IsInFormat(c, x, channels_last))
      x = FreshCopy(type.shape, channels_last);
  } else if (op == "aten::to") {
    if (SuggestsChannelsLast(c, x) != channels_last)
      x = FreshCopy(type.shape, channels_last);
  } else if (op == "aten::unsqueeze") {
    x = Unsqueezed(std::move(x), args[1].expr().offset());
  } else if (op == "aten::squeeze") {
    x = AfterSqueeze(c, *this, std::move(x));
  } else if (op == "ferry::permute") {
    x.strides = Permuted(x.strides, args[1].ints());
  } else if (op == "ferry::expand") {
    x = Expanded(c, x, type.shape);
  } else if (op == "ferry::slice" || op == "ferry::select" ||
             op == "ferry::split" || op == "ferry::windows") {
    x = AfterSelection(c, *this, std::move(x));
  } else if (op == "ferry::diagonal") {
    x.strides.end()[-2] = x.strides.end()[-2] + x.strides.back();
    x.strides.pop_back();
  } else if (op == "ferry::strided") {
    x.strides = args[2].exprs();
    x.offset = x.offset + args[3].expr();
  } else if (op == "ferry::as_real" || op == "ferry::as_complex" ||
             op == "ferry::bitcast") {
    x = AfterRetyping(*this, std::move(x));
  } else if (op != "ferry::boundary") {
    c.GiveUp();
    x.strides.resize(type.shape.size());
  }
  x.shape = type.shape;
  return x;
}

bool MayCopy(const Node& primitive) {
  return primitive.Is("ferry::contiguous") ||
         (primitive.Is("ferry::view") && primitive.arg(2).AsInt() != 0 &&
          primitive.input()->rank() > 1);
}

}  // namespace ferry
