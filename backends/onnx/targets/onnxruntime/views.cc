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

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size());
  for (size_t i = 0; i < shape.size(); ++i)
    strides[i] = Product(SubShape(shape, i + 1));
  return strides;
}

// The strides of the same elements in the shape `to`, if there are any.
std::optional<Shape> ReshapedStrides(const Shape& from, const Shape& strides,
                                     const Shape& to) {
  Shape found(to.size());
  int64_t next = std::ssize(from) - 1;
  // What is left of a run of old axes that lie one after the other.
  Expr left = 1, stride = 1;
  for (int64_t axis = std::ssize(to) - 1; axis >= 0; --axis) {
    if (to[axis] == 1) continue;
    for (; !DivideExactly(left, to[axis]); --next) {
      if (next < 0) return std::nullopt;
      if (from[next] == 1) continue;
      if (left == 1) stride = strides[next];
      if (strides[next] != stride * left) return std::nullopt;
      left = left * from[next];
    }
    found[axis] = stride;
    stride = stride * to[axis];
    left = *DivideExactly(left, to[axis]);
  }
  return found;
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

StridedView ViewOf(Value* value) {
  const Node* node = value->producer;
  if (const std::optional<AxisPart> part = AsAxisPart(value)) {
    StridedView view = ViewOf(part->whole);
    Expr& stride = view.strides[part->axis];
    view.offset = view.offset + part->start * stride;
    stride = stride * part->step;
    return view;
  }
  if (value->DefinedBy(kTranspose) != nullptr) {
    StridedView view = ViewOf(node->input());
    view.strides = Permuted(view.strides, node->attr("perm").ints());
    return view;
  }
  if (value->DefinedBy(kGather) != nullptr && node->input(1)->rank() == 0 &&
      OneInteger(node->input(1)) >= 0) {
    StridedView view = ViewOf(node->input());
    view.offset =
        view.offset + *OneInteger(node->input(1)) * view.strides[AxisOf(*node)];
    view.strides = WithoutAxis(view.strides, AxisOf(*node));
    return view;
  }
  if (value->DefinedBy(kReshapeOp) != nullptr) {
    const StridedView view = ViewOf(node->input());
    if (const std::optional<Shape> strides = ReshapedStrides(
            node->input()->shape(), view.strides, value->shape()))
      return {view.base, view.offset, *strides};
  }
  return {value, 0, DenseStrides(value->shape())};
}

Value* BySequenceForFree(Emitter& e, Value* x) {
  int budget = 64;
  return SwappedForFree(e, x, budget);
}

}  // namespace ferry::onnx_backend::contrib
