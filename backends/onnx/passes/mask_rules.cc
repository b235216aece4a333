// Makes masks smaller: what is decided is not computed, and what is the same
// along an axis is not repeated.

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/mask_bounds.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

Value* DecideFlag(Emitter& e, const Match& m) {
  const Interval bounds = BoundsOf(e, m.root().output());
  return bounds.IsOneNumber()
             ? e.Expand(e.Scalar(bounds.low, DType::kBool), m.type().shape)
             : nullptr;
}

// The other rules know only constants of one element.
Value* ShrinkUniformFlags(Emitter& e, const Match& m) {
  for (size_t i = 0; i < m.root().args.size(); ++i) {
    const Value* flags = m.root().input(i);
    if (flags->dtype() != DType::kBool || Filling(flags)) continue;
    const Interval bounds = BoundsOf(e, flags);
    if (!bounds.IsOneNumber()) continue;
    std::vector<Arg> operands = m.root().args;
    operands[i] = e.Scalar(bounds.low, DType::kBool);
    Shape shape;
    for (const Arg& operand : operands)
      shape = e.Broadcast(shape, operand.value()->shape());
    return e.Expand(
        e.Multi(m.root().op, operands, {{m.type().dtype, shape}})[0],
        m.type().shape);
  }
  return nullptr;
}

Value* CountBeforeExpanding(Emitter& e, const Match& m) {
  const Shape& full = m.root().input()->shape();
  const Dims axes = ReducedAxes(m.root());
  if (m["counted"]->rank() != std::ssize(full) || axes.empty() ||
      std::ranges::any_of(axes, [&](int64_t axis) {
        return axis < 0 || m["counted"]->shape()[axis] != full[axis];
      }))
    return nullptr;
  return e.Expand(
      e.Reduce(kReduceSum, m["counted"], axes, m.attr("keepdims").AsInt() != 0),
      m.type().shape);
}

// Attention broadcasts its mask, and needs none that is all zeros.
Value* ShrinkMask(Emitter& e, const Match& m) {
  // A mask may add to the batch.
  if (BatchOf(m["query"]) != BatchOf(m.root().output())) return nullptr;
  const Interval bounds = BoundsOf(e, m["mask"]);
  Value* mask = nullptr;
  if (bounds.low != 0 || bounds.high != 0) {
    const Node* expand = m["mask"]->DefinedBy(kExpandOp);
    if (expand == nullptr || expand->input()->rank() < 2) return nullptr;
    mask = expand->input();
  }
  return e.Op(kAttentionOp, {m["query"], m["key"], m["value"], mask}, m.type(),
              m.root().attrs);
}

}  // namespace

const Rules& MaskRules() {
  static const absl::NoDestructor rules(Rules{
      {"decide-comparison",
       Op({kCast, kEqual, kGreater, kLess, kLessOrEqual})
           .Where([](const Value& x) { return x.dtype() == DType::kBool; }),
       DecideFlag},
      {"shrink-uniform-flags", Op({kAnd, kOr, kWhere}), ShrinkUniformFlags},
      {"count-before-expanding",
       Op(kReduceSum, {Op(kExpandOp, {"counted"}), Pattern("axes").Optional()}),
       CountBeforeExpanding},
      {"shrink-mask", Op(kAttentionOp, {"query", "key", "value", "mask"}),
       ShrinkMask},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
