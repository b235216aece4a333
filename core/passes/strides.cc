#include "ferry/core/passes/strides.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

namespace ferry {
namespace {

bool HasUnitAxis(SizeCase& c, const Shape& shape) {
  return std::ranges::any_of(shape,
                             [&](const Expr& size) { return c.IsOne(size); });
}

// Sorts the axes by the strides of the first operand that has an opinion. An
// operand has none about an axis along which it is broadcast, so this is no
// total order, and the result depends on the steps of the sort.
Dims SortedByStrides(SizeCase& c, const Shape& shape,
                     const std::vector<Shape>& strides) {
  const auto belongs_outside = [&](int64_t a,
                                   int64_t b) -> std::optional<bool> {
    for (const Shape& each : strides) {
      if (c.Holds(Eq(each[a], 0)) || c.Holds(Eq(each[b], 0))) continue;
      if (!c.Holds(Eq(each[a], each[b]))) return c.Holds(Gt(each[a], each[b]));
      if (c.Holds(Gt(shape[a], shape[b]))) return true;
    }
    return std::nullopt;
  };
  Dims inner_first = AxisRange(0, std::ssize(shape));
  std::ranges::reverse(inner_first);
  for (size_t next = 1; next < shape.size(); ++next) {
    size_t moving = next;
    for (size_t i = next; i-- > 0;) {
      const auto swaps = belongs_outside(inner_first[i], inner_first[moving]);
      if (swaps == false) break;
      if (!swaps) continue;
      std::swap(inner_first[i], inner_first[moving]);
      moving = i;
    }
  }
  std::ranges::reverse(inner_first);
  return inner_first;
}

// Where operands of one shape agree, PyTorch does not sort their axes.
std::optional<Placement> CommonPlacement(SizeCase& c, const Shape& shape,
                                         std::span<const Placement> operands) {
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(operands, holds);
  };
  const auto equal = [&](const Shape& a, const Shape& b) {
    return std::ranges::equal(
        a, b, [&](const Expr& x, const Expr& y) { return c.Holds(Eq(x, y)); });
  };
  if (!all([&](const Placement& x) {
        return std::ranges::equal(x.shape, shape,
                                  [&](const Expr& own, const Expr& size) {
                                    return !c.IsOne(own) || c.IsOne(size);
                                  });
      })) {
    return std::nullopt;
  }
  for (const bool last : {false, true}) {
    if ((!last || shape.size() == 4) &&
        all([&](const Placement& x) { return IsInFormat(c, x, last); }))
      return InFormat(shape, last);
  }
  const Shape& strides = operands[0].strides;
  if (!all([&](const Placement& x) { return equal(x.strides, strides); }) ||
      !DenseOrder(c, operands[0])) {
    return std::nullopt;
  }
  return Placement{.shape = shape,
                   .strides = strides,
                   .exact = all([](const Placement& x) { return x.exact; })};
}

bool HasPlainStrides(const Placement& x) {
  return x.exact && x.strides == InFormat(x.shape).strides;
}

}  // namespace

Dims OrderOfFormat(size_t rank, bool channels_last) {
  Dims order = AxisRange(0, static_cast<int64_t>(rank));
  if (channels_last && rank > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Placement InOrder(const Shape& shape, const Dims& order) {
  Placement x = {shape, shape};
  Expr stride = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    x.strides[axis] = stride;
    stride = stride * shape[axis];
  }
  return x;
}

Placement InFormat(const Shape& shape, bool channels_last) {
  return InOrder(shape, OrderOfFormat(shape.size(), channels_last));
}

bool IsDenseIn(SizeCase& c, const Placement& x, const Dims& order) {
  const Shape dense = InOrder(x.shape, order).strides;
  return std::ranges::all_of(std::views::reverse(order), [&](int64_t axis) {
    return x.strides[axis] == dense[axis] || c.IsOne(x.shape[axis]) ||
           c.Holds(Eq(x.strides[axis], dense[axis]));
  });
}

bool IsInFormat(SizeCase& c, const Placement& x, bool channels_last) {
  const size_t rank = x.shape.size();
  return (!channels_last || rank == 4 || rank == 5) &&
         IsDenseIn(c, x, OrderOfFormat(rank, channels_last));
}

std::optional<Dims> DenseOrder(SizeCase& c, const Placement& x) {
  Dims order = AxisRange(0, std::ssize(x.shape)), places;
  for (const int64_t axis : order) {
    if (!c.IsOne(x.shape[axis])) places.push_back(axis);
  }
  Dims left = places;
  Expr stride = 1;
  for (const int64_t place : std::views::reverse(places)) {
    const auto next = std::ranges::find_if(left, [&](int64_t axis) {
      return c.Holds(Eq(x.strides[axis], stride));
    });
    if (next == left.end()) return std::nullopt;
    order[place] = *next;
    stride = stride * x.shape[*next];
    left.erase(next);
  }
  return order;
}

bool IsBroadcast(SizeCase& c, const Placement& x) {
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (c.Holds(Eq(x.strides[i], 0)) && !c.IsOne(x.shape[i])) return true;
  }
  return false;
}

bool IsRowMajor(SizeCase& c, const Placement& x) {
  if (x.strides == InFormat(x.shape).strides) return true;
  Expr inner = 0;
  for (size_t i = x.shape.size(); i-- > 0;) {
    if (c.IsOne(x.shape[i]) || c.Holds(Eq(x.strides[i], 0))) continue;
    if (c.Holds(Le(x.strides[i], inner))) return false;
    inner = x.strides[i];
  }
  return true;
}

bool SuggestsChannelsLast(SizeCase& c, const Placement& x) {
  const size_t rank = x.shape.size();
  if ((rank != 4 && rank != 5) || HasPlainStrides(x)) return false;
  const Dims order = OrderOfFormat(rank, true);
  Expr reach = 0;
  bool unsure = false;
  for (const int64_t axis : std::views::reverse(order)) {
    if (!x.exact && c.IsOne(x.shape[axis])) {
      unsure = true;
      continue;
    }
    const Expr& stride = x.strides[axis];
    if (c.Holds(axis == 1 ? Eq(stride, 0) : Lt(stride, reach))) return false;
    // A tensor of one pixel and one channel counts as contiguous.
    if (axis == 0 && !unsure && c.Holds(Eq(reach, x.strides[1]))) return false;
    reach = stride * x.shape[axis];
  }
  if (unsure) c.GiveUp();
  return true;
}

Placement Preserved(SizeCase& c, const Placement& x) {
  if (HasPlainStrides(x) || DenseOrder(c, x))
    return {.shape = x.shape, .strides = x.strides, .exact = x.exact};
  Placement copy = InOrder(x.shape, SortedByStrides(c, x.shape, {x.strides}));
  copy.exact = x.exact;
  return copy;
}

Placement Elementwise(SizeCase& c, const Shape& shape,
                      std::span<const Placement> operands, bool has_scalar) {
  if (std::ranges::all_of(operands, HasPlainStrides)) return InFormat(shape);
  if (!has_scalar) {
    if (auto common = CommonPlacement(c, shape, operands)) return *common;
  }
  std::vector<Shape> strides;
  for (const Placement& x : operands) {
    const size_t added = shape.size() - x.shape.size();
    Shape& own = strides.emplace_back(Joined(Shape(added, 0), x.strides));
    for (size_t i = added; i < shape.size(); ++i) {
      const Expr& size = x.shape[i - added];
      if (size != shape[i] && c.IsOne(size) && !c.IsOne(shape[i])) own[i] = 0;
    }
  }
  Placement result = InOrder(shape, SortedByStrides(c, shape, strides));
  result.exact = std::ranges::all_of(operands, &Placement::exact);
  // If the first operand leaves the order open, an axis of size 1 can decide.
  if (!result.exact && HasUnitAxis(c, shape) &&
      std::ranges::any_of(strides[0],
                          [&](const Expr& x) { return c.Holds(Eq(x, 0)); }) &&
      !std::ranges::all_of(
          operands, [&](const Placement& x) { return IsRowMajor(c, x); })) {
    c.GiveUp();
  }
  return result;
}

// Axes that follow each other in memory form a run, which can take any shape.
// No new axis may span two runs.
std::optional<Placement> Viewed(SizeCase& c, const Placement& x,
                                const Shape& shape) {
  Placement view = x;
  view.shape = shape;
  view.strides = InFormat(shape).strides;
  if (x.strides == InFormat(x.shape).strides) return view;
  size_t next = shape.size();
  Expr count = 1, covered = 1, step = x.strides.back();
  for (size_t axis = x.shape.size(); axis-- > 0;) {
    count = count * x.shape[axis];
    if (axis > 0 &&
        (x.strides[axis - 1] == count * step || c.IsOne(x.shape[axis - 1]) ||
         c.Holds(Eq(x.strides[axis - 1], count * step)))) {
      continue;
    }
    while (next > 0 && (axis == 0 || c.IsOne(shape[next - 1]) ||
                        c.Holds(Lt(covered, count)))) {
      view.strides[--next] = covered * step;
      covered = covered * shape[next];
    }
    if (axis == 0) break;
    if (!c.Holds(Eq(covered, count))) return std::nullopt;
    count = covered = 1;
    step = x.strides[axis - 1];
  }
  return view;
}

Placement Expanded(SizeCase& c, const Placement& x, const Shape& shape) {
  Placement view = x;
  view.shape = shape;
  const size_t added = shape.size() - x.shape.size();
  view.strides = Joined(Shape(added, 0), x.strides);
  for (size_t i = x.shape.empty() ? 0 : shape.size(); i-- > 0;) {
    if (i < added) {
      if (c.IsOne(shape[i]))
        view.strides[i] = shape[i + 1] * view.strides[i + 1];
    } else if (x.shape[i - added] != shape[i] && c.IsOne(x.shape[i - added]) &&
               !c.IsOne(shape[i])) {
      view.strides[i] = 0;
    }
  }
  return view;
}

Placement Unsqueezed(Placement x, int64_t axis) {
  const Expr stride =
      axis < std::ssize(x.shape) ? x.shape[axis] * x.strides[axis] : 1;
  x.shape = WithAxis(x.shape, axis, 1);
  x.strides = WithAxis(x.strides, axis, stride);
  return x;
}

}  // namespace ferry
