#include "ferry/core/passes/layouts.h"

#include <algorithm>
#include <vector>

#include "ferry/core/ops/builder.h"

namespace ferry {
namespace {

// Axes that follow each other in memory, and so can be viewed in any shape.
struct Run {
  Expr count;
  Expr stride;
};

// From the last axis to the first.
std::vector<Run> RunsOf(const ShapeEnv& sizes, const Shape& shape,
                        const Shape& strides) {
  std::vector<Run> runs;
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
                                   const std::vector<Run>& runs,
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

bool IsAlwaysDense(const Node& node) {
  if (node.Is("ferry::copy")) return node.arg(1).text() == "contiguous";
  constexpr std::string_view kOps[] = {"ferry::linear", "ferry::matmul",
                                       "ferry::softmax", "ferry::take"};
  return std::ranges::count(kOps, node.op) > 0;
}

}  // namespace

Layouts::Layout Layouts::Dense(const Shape& shape) const {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;)
    strides[i - 1] = strides[i] * shape[i];
  return {strides, true};
}

bool Layouts::IsDense(const Shape& shape, const Shape& strides) const {
  const std::vector<Run> runs = RunsOf(sizes_, shape, strides);
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1);
}

void Layouts::AddInput(const Value& input) {
  layouts_[&input] = Dense(input.shape());
}

Layouts::Layout Layouts::OfView(const Node& node, const Layout& base) const {
  if (node.Is("ferry::boundary")) return base;
  const bool keeps_order = !node.Is("ferry::permute") &&
                           !node.Is("ferry::windows") &&
                           !node.Is("ferry::strided");
  if (!base.strides) return {std::nullopt, base.row_major && keeps_order};
  const Shape& shape = node.output()->shape();
  const int64_t axis = node.arg(1).AsInt().value_or(0);
  Shape strides = *base.strides;
  if (node.Is("ferry::permute")) {
    strides = Permuted(strides, node.arg(1).ints());
  } else if (node.Is("ferry::slice")) {
    strides[axis] = strides[axis] * node.arg(4).expr();
  } else if (node.Is("ferry::select")) {
    strides = WithoutAxis(strides, axis);
  } else if (node.Is("ferry::expand")) {
    const Shape before =
        Joined(Shape(shape.size() - strides.size(), 1), node.input()->shape());
    strides = Joined(Shape(shape.size() - strides.size(), 0), strides);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (before[i] == 1) strides[i] = 0;
    }
  } else if (!node.Is("ferry::split")) {
    return {};
  }
  return {strides, keeps_order ? base.row_major : IsDense(shape, strides)};
}

std::optional<Condition> Layouts::AddReshape(const Node& node) {
  const Layout base = layouts_[node.input()];
  const Shape &from = node.input()->shape(), &to = node.output()->shape();
  const bool contiguous = node.Is("ferry::contiguous");
  const bool certain = !contiguous && node.arg(2).AsInt() == 0;
  Layout& result = layouts_[node.output()];
  if (contiguous && node.arg(1).text() != "contiguous") return Condition(false);
  if (!base.strides) {
    result = contiguous ? Dense(to) : Layout{std::nullopt, base.row_major};
    return certain ? std::nullopt : std::optional(Condition(false));
  }
  if (IsDense(from, *base.strides)) {
    result = Dense(to);
    return std::nullopt;
  }
  const std::vector<Run> runs = RunsOf(sizes_, from, *base.strides);
  const std::optional<Shape> strides = StridesWithin(sizes_, runs, to);
  if (certain || (strides && !contiguous)) {
    result = {strides, base.row_major};
    return std::nullopt;
  }
  // At sizes below 2, or where two runs happen to touch, it is a view after
  // all.
  result = Dense(to);
  Condition copies;
  for (const Expr& size : from)
    copies = copies && (size == 1 ? Condition() : Ge(size, 2));
  for (size_t i = 1; i < runs.size(); ++i) {
    copies =
        copies && Ne(runs[i - 1].count * runs[i - 1].stride, runs[i].stride);
  }
  return copies;
}

std::optional<Condition> Layouts::Add(const Node& node) {
  if (node.Is("ferry::view") || node.Is("ferry::contiguous"))
    return AddReshape(node);
  if (node.outputs.empty()) return std::nullopt;
  if (node.Is(kConstantOp)) {
    const HostTensor& tensor = *node.arg(0).tensor();
    layouts_[node.output()] = {ShapeOf(tensor.strides()), tensor.is_dense()};
    return std::nullopt;
  }
  if (ops::IsView(node)) {
    const Layout layout = OfView(node, layouts_[node.input()]);
    for (const auto& output : node.outputs) layouts_[output.get()] = layout;
    return std::nullopt;
  }
  bool dense = node.regions.empty() &&
               !(node.Is("ferry::copy") && node.arg(1).text() != "preserve");
  node.ForEachOperand(
      [&](const Value* operand) { dense &= layouts_[operand].row_major; });
  for (const auto& output : node.outputs) {
    if (dense || IsAlwaysDense(node) || output->rank() < 2)
      layouts_[output.get()] = Dense(output->shape());
  }
  return std::nullopt;
}

}  // namespace ferry
