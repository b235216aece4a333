#include "ferry/backends/onnx/targets/onnxruntime/views.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"

namespace ferry::onnx_backend::contrib {
namespace {

std::optional<int64_t> OneInteger(const Value* value) {
  const HostTensor* tensor = value != nullptr ? value->constant() : nullptr;
  return tensor != nullptr && tensor->numel() == 1
             ? std::optional(tensor->ToInts()[0])
             : std::nullopt;
}

StridedView Whole(Value* value) {
  const Expr count = Product(value->shape());
  return {value, 0, count == 1 ? Runs() : Runs{{count, 1}}};
}

// Joins the runs that continue each other, and drops those of one element.
Runs Flattened(const std::vector<Runs>& axes) {
  Runs runs;
  for (const Runs& axis : axes) {
    for (const Run& run : axis) {
      if (run.size == 1) continue;
      const Expr span = run.size * run.stride;
      if (!runs.empty() && span.valid() && runs.back().stride == span) {
        runs.back() = {runs.back().size * run.size, run.stride};
      } else {
        runs.push_back(run);
      }
    }
  }
  return runs;
}

// `view`, of the operand of the node that gives `value`, after that node. Null
// if strides cannot describe the result.
std::optional<StridedView> After(const Value* value,
                                 const std::optional<AxisPart>& part,
                                 StridedView view) {
  const Node& node = *value->producer;
  if (node.Is(kReshapeOp)) return view;
  const std::optional<std::vector<Runs>> before =
      ByAxis(view.runs, node.input()->shape());
  if (!before || (part && (*before)[part->axis].size() != 1))
    return std::nullopt;
  std::vector<Runs> axes;
  if (part) {
    axes = *before;
    Run& run = axes[part->axis][0];
    view.offset = view.offset + part->start * run.stride;
    run = {node.Is(kGather) ? 1 : value->shape()[part->axis],
           run.stride * part->step};
  } else {
    for (const int64_t axis : node.attr("perm").ints())
      axes.push_back((*before)[axis]);
    ++view.transposes;
  }
  view.runs = Flattened(axes);
  return view;
}

StridedView ViewWithin(Value* value, int nodes) {
  const Node* node = value->producer;
  if (node == nullptr || nodes == 0) return Whole(value);
  std::optional<AxisPart> part = AsAxisPart(value);
  if (node->Is(kGather) && node->input(1)->rank() == 0 &&
      OneInteger(node->input(1)) >= 0)
    part = {node->input(), AxisOf(*node), *OneInteger(node->input(1)), 1};
  if (!part && !node->Is(kReshapeOp) && !node->Is(kTranspose))
    return Whole(value);
  std::optional<StridedView> view =
      After(value, part, ViewWithin(node->input(), nodes - 1));
  if (!view) view = After(value, part, Whole(node->input()));
  return view ? *view : Whole(value);
}

// Operators that read no other axis than the last as a whole.
bool WorksOnRows(const Value* value) {
  constexpr OpName kEach[] = {kAdd, kCast, kDiv, kMul, kNeg, kRotationOp, kSub};
  constexpr OpName kAlong[] = {kConcat, kLayerNormOp, kRmsNormOp};
  const Node& node = *value->producer;
  if (const std::optional<AxisPart> part = AsAxisPart(value))
    return part->axis == 3;
  return node.op.IsAnyOf(kEach) ||
         (node.op.IsAnyOf(kAlong) && AxisOf(node) == 3);
}

Value* SwappedForFree(Emitter& e, Value* x, int& budget) {
  if (x->rank() < 2) return x;
  x = e.Reshape(x, Joined(Shape(4 - x->rank(), 1), x->shape()));
  const auto swapped = [](const Value& value) {
    return Type{value.dtype(), Permuted(value.shape(), {0, 2, 1, 3})};
  };
  if (x->shape()[1] == 1 || x->shape()[2] == 1)
    return e.Reshape(x, swapped(*x).shape);
  const Node* node = x->producer;
  if (node == nullptr || --budget < 0) return nullptr;
  if (node->Is(kTranspose)) {
    Dims order = node->attr("perm").ints();
    std::swap(order[1], order[2]);
    return std::ranges::is_sorted(order) ? node->input() : nullptr;
  }
  if (node->Is(kExpandOp)) {
    Value* inner = SwappedForFree(e, node->input(), budget);
    return inner != nullptr ? e.Expand(inner, swapped(*x).shape) : nullptr;
  }
  if (!WorksOnRows(x)) return nullptr;
  std::vector<Arg> operands;
  for (const Arg& operand : node->args) {
    if (operand.is_none()) return nullptr;
    operands.emplace_back(SwappedForFree(e, operand.value(), budget));
    if (operands.back().is_none()) return nullptr;
  }
  std::vector<Type> types;
  size_t wanted = 0;
  for (const auto& output : node->outputs) {
    if (output.get() == x) wanted = types.size();
    types.push_back(swapped(*output));
  }
  return e.Multi(node->op, operands, types, node->attrs)[wanted];
}

}  // namespace

std::optional<AxisPart> AsAxisPart(const Value* value) {
  if (const Node* split = value->DefinedBy(kSplit)) {
    const int64_t axis = AxisOf(*split);
    Expr start = 0;
    for (size_t i = 0; split->output(i) != value; ++i)
      start = start + split->output(i)->shape()[axis];
    if (!start.is_constant()) return std::nullopt;
    return AxisPart{split->input(), axis, start.offset(), 1};
  }
  const Node* slice = value->DefinedBy(kSlice);
  if (slice == nullptr) return std::nullopt;
  const int64_t axis = OneInteger(slice->input(3)).value_or(-1),
                step = slice->input(4) ? OneInteger(slice->input(4)).value_or(0)
                                       : 1;
  const std::optional<int64_t> start = OneInteger(slice->input(1));
  if (axis < 0 || step < 1 || !start) return std::nullopt;
  const std::optional<int64_t> size = slice->input()->shape()[axis].AsInt();
  if (!size) return std::nullopt;
  return AxisPart{
      slice->input(), axis,
      std::clamp<int64_t>(*start < 0 ? *start + *size : *start, 0, *size),
      step};
}

std::optional<std::vector<Runs>> ByAxis(Runs runs, const Shape& shape) {
  std::vector<Runs> axes(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (Expr left = shape[axis]; left != 1;) {
      if (runs.empty() || left == 0 || runs.back().size == 0)
        return std::nullopt;
      Run run = runs.back();
      runs.pop_back();
      if (const std::optional<Expr> rest = DivideExactly(left, run.size)) {
        left = *rest;
      } else if (const std::optional<Expr> outer =
                     DivideExactly(run.size, left)) {
        runs.push_back({*outer, run.stride * left});
        run.size = std::exchange(left, 1);
      } else {
        return std::nullopt;
      }
      axes[axis].insert(axes[axis].begin(), run);
    }
  }
  return runs.empty() ? std::optional(axes) : std::nullopt;
}

StridedView ViewOf(Value* value) {
  constexpr int kMaxNodes = 32;  // So that a long chain takes linear time.
  return ViewWithin(value, kMaxNodes);
}

Value* BySequenceForFree(Emitter& e, Value* x) {
  int budget = 64;
  return SwappedForFree(e, x, budget);
}

}  // namespace ferry::onnx_backend::contrib
