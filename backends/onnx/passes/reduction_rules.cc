// Merges reductions with what comes before and after them.

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

// The reduction that gives `value` and nothing else reads, or null.
const Node* OwnReduction(const RuleContext& context, const Value* value) {
  const Node* node = value->producer;
  return node != nullptr && node->op.starts_with("Reduce") &&
                 context.IsOnlyUse(value) && !ReducedAxes(*node).empty()
             ? node
             : nullptr;
}

// A reshape that only puts back the reduced axes.
Value* KeepAxes(RuleContext& context, const Node& reshape) {
  const Node* reduce = OwnReduction(context, reshape.input());
  if (reduce == nullptr) return nullptr;
  const Dims axes = ReducedAxes(*reduce);
  Shape kept = reduce->input()->shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  if (kept != reshape.output()->shape()) return nullptr;
  return context.emitter.Reduce(reduce->op, reduce->input(), axes, true);
}

Value* FuseL2Norm(RuleContext& context, const Node& root) {
  const Node* sum = OwnReduction(context, root.input());
  if (sum == nullptr || !sum->Is("ReduceSum") ||
      root.output()->dtype() != DType::kF32) {
    return nullptr;
  }
  Value* x = Squared(sum->input());
  const Dims axes = ReducedAxes(*sum);
  if (x == nullptr || x->type != sum->input()->type ||
      !context.emitter.Knows(Gt(Product(Permuted(x->shape(), axes)), 0))) {
    return nullptr;
  }
  return context.emitter.Reduce("ReduceL2", x, axes,
                                sum->attr("keepdims").AsInt() != 0);
}

constexpr Rule kRules[] = {{kReshapeOp, KeepAxes}, {"Sqrt", FuseL2Norm}};

}  // namespace

Dims ReducedAxes(const Node& reduce) {
  if (reduce.input(1) == nullptr) return reduce.attr("axes").ints();
  const HostTensor* axes = reduce.input(1)->constant();
  return axes != nullptr ? axes->ToInts() : Dims();
}

std::span<const Rule> ReductionRules() { return kRules; }

}  // namespace ferry::onnx_backend
