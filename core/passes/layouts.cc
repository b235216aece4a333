#include "ferry/core/passes/layouts.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/slicing.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

// Axes that follow each other in memory, and so can be viewed in any shape.
struct ContiguousAxes {
  Expr count;
  Expr stride;
};

// From the last axis to the first.
std::vector<ContiguousAxes> RunsOf(const ShapeEnv& sizes, const Shape& shape,
                                   const Shape& strides) {
  std::vector<ContiguousAxes> runs;
  for (size_t i = shape.size(); i-- > 0;) {
    const Expr size = sizes.Simplify(shape[i]),
               stride = sizes.Simplify(strides[i]);
    if (size == 1) continue;
    if (runs.empty() || runs.back().count * runs.back().stride != stride)
      runs.push_back({1, stride});
    runs.back().count = runs.back().count * size;
  }
  return runs;
}

// Nothing if an axis of `shape` would span two runs.
std::optional<Shape> StridesWithin(const ShapeEnv& sizes,
                                   const std::vector<ContiguousAxes>& runs,
                                   const Shape& shape) {
  Shape strides(shape.size(), 1);
  size_t run = 0;
  Expr covered = 1;
  for (size_t i = shape.size(); i-- > 0 && run < runs.size();) {
    strides[i] = runs[run].stride * covered;
    covered = covered * sizes.Simplify(shape[i]);
    if (covered != runs[run].count) continue;
    covered = 1;
    ++run;
  }
  if (run < runs.size() && runs.size() > 1) return std::nullopt;
  return strides;
}

// a == b, for a tensor of this shape that has elements.
Condition EqualUnlessEmpty(const Expr& a, const Expr& b, const Shape& shape) {
  Expr difference = a - b;
  for (const Expr& size : shape) {
    if (size.is_constant()) continue;
    difference = DivideExactly(difference, size).value_or(difference);
  }
  return Eq(difference, 0);
}

Condition DenseWhere(const Shape& shape, const Shape& strides) {
  Condition dense;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    dense = dense && (Eq(shape[i], 1) ||
                      EqualUnlessEmpty(strides[i],
                                       Product(SubShape(shape, i + 1)), shape));
  }
  return dense;
}

// PyTorch's rule. Two axes with only sizes of 1 between them must follow each
// other in memory, unless `to` also has a boundary there.
Condition ViewableWhere(const Shape& from, const Shape& strides,
                        const Shape& to) {
  Condition viewable;
  for (int64_t inner = 1; inner < std::ssize(from); ++inner) {
    Condition excused = Eq(from[inner], 1);
    for (int64_t cut = 1; cut < std::ssize(to); ++cut) {
      excused = excused || EqualUnlessEmpty(Product(SubShape(from, inner)),
                                            Product(SubShape(to, cut)), from);
    }
    for (int64_t outer = inner; outer-- > 0;) {
      viewable =
          viewable && (excused || Eq(from[outer], 1) ||
                       EqualUnlessEmpty(strides[outer],
                                        from[inner] * strides[inner], from));
      excused = excused || Ne(from[outer], 1);
    }
  }
  return viewable;
}

// Proves `claim` where `premises` hold, by trying each side of an `or` in turn.
bool ProvesByCases(ShapeEnv sizes, std::vector<Condition> premises,
                   const Condition& claim, int& cases_left) {
  while (!sizes.Proves(claim)) {
    if (premises.empty() || --cases_left < 0) return false;
    const Condition premise = sizes.Simplify(premises.back());
    premises.pop_back();
    if (sizes.Decide(premise) == Truth::kFalse) return true;
    if (premise.kind() == Condition::Kind::kOr) {
      return std::ranges::all_of(premise.parts(), [&](const Condition& side) {
        std::vector<Condition> one_case = premises;
        one_case.push_back(side);
        return ProvesByCases(sizes, std::move(one_case), claim, cases_left);
      });
    }
    if (premise.is_test()) sizes.Assume(premise);
    std::ranges::copy(premise.parts(), std::back_inserter(premises));
  }
  return true;
}

bool Implies(const ShapeEnv& sizes, const Condition& premise,
             const Condition& claim) {
  int cases_left = 200;
  return ProvesByCases(sizes, {premise}, claim, cases_left);
}

ShapeEnv UnlessEmpty(ShapeEnv sizes, const Shape& shape) {
  for (const Expr& size : shape) sizes.Assume(Ge(size, 1));
  return sizes;
}

Shape Simplified(const ShapeEnv& sizes, Shape shape) {
  for (Expr& size : shape) size = sizes.Simplify(size);
  return shape;
}

bool IsAlwaysDense(const Node& node) {
  if (node.Is("ferry::copy"))
    return ops::NamedArgument(node, "format").text() == "contiguous";
  constexpr std::string_view kOps[] = {"ferry::linear", "ferry::matmul",
                                       "ferry::softmax"};
  return std::ranges::count(kOps, node.op) > 0;
}

// Whether elements that are apart in the operand's index may meet in the view.
bool MayInterleave(const ShapeEnv& sizes, const Node& view) {
  return view.Is("ferry::strided") ||
         (view.Is("ferry::windows") &&
          !sizes.Proves(Le(view.arg(2).expr(), view.arg(3).expr())));
}

}  // namespace

Layouts::Layout Layouts::Dense(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;)
    strides[i - 1] = strides[i] * shape[i];
  return {strides, true};
}

bool Layouts::IsDense(const Shape& shape, const Shape& strides) const {
  const std::vector<ContiguousAxes> runs = RunsOf(sizes_, shape, strides);
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1);
}

void Layouts::AddInput(const Value& input) {
  layouts_[&input] = Dense(input.shape());
}

Layouts::Layout Layouts::OfView(const Node& node, const Layout& base) const {
  if (node.Is("ferry::boundary")) return base;
  const bool keeps_order =
      !node.Is("ferry::permute") && !node.Is("ferry::windows") &&
      !node.Is("ferry::diagonal") && !node.Is("ferry::strided");
  if (!base.strides) return {std::nullopt, base.row_major && keeps_order};
  const Shape& shape = node.output()->shape();
  const int64_t axis = ops::NamedArgument(node, "axis").AsInt().value_or(0);
  Shape strides = *base.strides;
  if (node.Is("ferry::permute")) {
    strides = Permuted(strides, ops::NamedArgument(node, "order").ints());
  } else if (node.Is("ferry::slice")) {
    strides[axis] = strides[axis] * ops::NamedArgument(node, "step").expr();
  } else if (node.Is("ferry::select")) {
    strides = WithoutAxis(strides, axis);
  } else if (node.Is("ferry::expand")) {
    const Shape before =
        Joined(Shape(shape.size() - strides.size(), 1), node.input()->shape());
    strides = Joined(Shape(shape.size() - strides.size(), 0), strides);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (before[i] == 1) {
        strides[i] = 0;
      } else if (!sizes_.Proves(Eq(before[i], shape[i]))) {
        strides[i] = strides[i] * Min(before[i] - 1, 1);
      }
    }
  } else if (node.Is("ferry::windows")) {
    strides = WithAxis(strides, axis,
                       strides[axis] * ops::NamedArgument(node, "step").expr());
  } else if (node.Is("ferry::diagonal")) {
    strides.end()[-2] = strides.end()[-2] + strides.back();
    strides.pop_back();
  } else if (node.Is("ferry::strided")) {
    strides = ops::NamedArgument(node, "strides").exprs();
  } else if (!node.Is("ferry::split")) {
    return {};
  }
  return {strides, keeps_order ? base.row_major : IsDense(shape, strides)};
}

const Layouts::Outcome& Layouts::OutcomeOf(const Shape& from,
                                           const Shape& strides,
                                           const std::optional<Shape>& to) {
  const auto [entry, added] = outcomes_.try_emplace({from, strides, to});
  Outcome& outcome = entry->second;
  if (!added) return outcome;
  const ShapeEnv filled = UnlessEmpty(sizes_, from);
  const Shape shape = Simplified(filled, from),
              steps = Simplified(filled, strides);
  const Condition dense = DenseWhere(shape, steps);
  const Condition is_view = filled.Simplify(
      to ? ViewableWhere(shape, steps, Simplified(filled, *to)) : dense);
  outcome.is_view = filled.Proves(is_view) ? Condition(true)
                    : Implies(filled, is_view, Condition(false))
                        ? Condition(false)
                        : is_view;
  outcome.is_dense = !to || Implies(filled, outcome.is_view, dense);
  return outcome;
}

std::optional<Condition> Layouts::AddReshape(const Node& node) {
  const Layout base = layouts_[node.input()];
  const Shape &from = node.input()->shape(), &to = node.output()->shape();
  const bool contiguous = node.Is("ferry::contiguous");
  const bool certain =
      !contiguous &&
      (ops::NamedArgument(node, "or_copy").AsInt() == 0 || from.size() < 2);
  Layout& result = layouts_[node.output()];
  if (contiguous && ops::NamedArgument(node, "format").text() != "contiguous")
    return std::nullopt;
  if (!base.strides) {
    result = contiguous ? Dense(to) : Layout{std::nullopt, base.row_major};
    return certain ? std::optional(Condition(true)) : std::nullopt;
  }
  if (IsDense(from, *base.strides) || Product(from) == 0) {
    result = Dense(to);
    return Condition(true);
  }
  const std::optional<Shape> strides =
      StridesWithin(sizes_, RunsOf(sizes_, from, *base.strides), to);
  if (certain || (strides && !contiguous)) {
    result = {strides, base.row_major};
    return Condition(true);
  }
  const Outcome& outcome = OutcomeOf(
      from, *base.strides, contiguous ? std::nullopt : std::optional(to));
  result = outcome.is_dense ? Dense(to) : Layout{std::nullopt, base.row_major};
  return outcome.is_view;
}

std::optional<Condition> Layouts::Add(const Node& node) {
  if (node.Is("ferry::view") || node.Is("ferry::contiguous"))
    return AddReshape(node);
  if (node.Is(kConstantOp)) {
    const HostTensor& tensor = *node.arg(0).tensor();
    layouts_[node.output()] = {ShapeOf(tensor.strides()), tensor.is_dense()};
    return Condition(false);
  }
  if (ops::IsView(node)) {
    const Layout layout = OfView(node, layouts_[node.input()]);
    for (const auto& output : node.outputs) layouts_[output.get()] = layout;
    return Condition(true);
  }
  const bool copies = node.Is("ferry::copy");
  // What a region returns may be any view.
  const bool fresh =
      node.regions.empty() &&
      !(copies && ops::NamedArgument(node, "format").text() == "unknown");
  bool dense = fresh && !(copies && ops::NamedArgument(node, "format").text() !=
                                        "preserve");
  node.ForEachOperand([&](const Value* operand) {
    dense &= operand->rank() < 2 || layouts_[operand].row_major;
  });
  for (const auto& output : node.outputs) {
    if (dense || IsAlwaysDense(node) || output->rank() < (fresh ? 2 : 1))
      layouts_[output.get()] = Dense(output->shape());
  }
  return Condition(false);
}

bool Layouts::HasDistinctElements(const ShapeEnv& sizes,
                                  std::span<Value* const> views,
                                  const Condition& given) {
  const auto interleaves = [&](const Value* view) {
    return MayInterleave(sizes, *view->producer);
  };
  const auto first = std::ranges::find_if(views, [&](const Value* view) {
    return interleaves(view) || view->producer->Is("ferry::expand");
  });
  if (first == views.end()) return true;
  // Up to there the elements are distinct, so any such layout serves.
  Layouts layouts(sizes);
  const Shape& whole = (*first)->producer->input()->shape();
  Layout layout = Dense(whole);
  for (const Value* view : std::span(first, views.end())) {
    // The node may by now read a later version of its base.
    layouts.layouts_[view->producer->input()] = layout;
    if (layouts.Add(*view->producer) != Condition(true)) return false;
    layout = layouts.layouts_[view];
  }
  const std::optional<Shape>& strides = layout.strides;
  if (!strides) return false;
  const Shape& shape = views.back()->shape();
  Condition distinct;
  if (std::ranges::any_of(views, interleaves)) {
    distinct = ops::HasNoOverlap(sizes, shape, *strides);
  } else {
    for (size_t i = 0; i < shape.size(); ++i)
      distinct = distinct && (Le(shape[i], 1) || Gt((*strides)[i], 0));
  }
  return Product(shape) == 0 ||
         Implies(UnlessEmpty(sizes, Joined(shape, whole)), given, distinct);
}

}  // namespace ferry
