// Computes on a tensor before it is repeated, or without repeating it.

#include <cmath>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/bounds.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// An operator that broadcasts needs no Expand along axes that its other
// operands have.
Value* BroadcastImplicitly(Emitter& e, const Match& m) {
  const Shape& shape = m.type().shape;
  for (size_t i = 0; i < m.root().args.size(); ++i) {
    const Node* expand = m.root().input(i)->DefinedBy(kExpandOp);
    if (expand == nullptr) continue;
    std::vector<Arg> inputs = m.root().args;
    inputs[i] = expand->input();
    std::vector<bool> covered(shape.size());
    for (const Arg& input : inputs) {
      for (int axis = -input.value()->rank(); axis < 0; ++axis) {
        if (input.value()->shape().end()[axis] == shape.end()[axis])
          covered.end()[axis] = true;
      }
    }
    if (covered == std::vector<bool>(shape.size(), true))
      return e.Multi(m.root().op, std::move(inputs), {m.type()})[0];
  }
  return nullptr;
}

// Masks and indices are then computed once for all rows. Repeated activations
// that something else reads too are not repeated a second time.
Value* ComputeBeforeExpanding(Emitter& e, const Match& m) {
  std::vector<Arg> inputs = m.root().args;
  Shape shape;
  bool found = false;
  for (Arg& input : inputs) {
    const Node* expand = input.value()->DefinedBy(kExpandOp);
    if (expand != nullptr &&
        (!IsFloat(input.value()->dtype()) || m.IsUsedOnce(input.value()) ||
         Filling(input.value()))) {
      input = expand->input();
      found = true;
    }
    // Two sizes that only the run can tell apart make no simpler shape.
    const Shape& own = input.value()->shape();
    for (int64_t axis = -std::ssize(own); axis < 0; ++axis) {
      if (own.end()[axis] != 1 && own.end()[axis] != m.type().shape.end()[axis])
        return nullptr;
    }
    shape = e.Broadcast(shape, own);
  }
  if (!found || !IsArithmetic(m.type().dtype)) return nullptr;
  return e.Expand(e.Multi(m.root().op, std::move(inputs),
                          {{m.type().dtype, shape}}, m.root().attrs)[0],
                  m.type().shape);
}

// Any selection from one repeated number is that number.
Value* RefillShape(Emitter& e, const Match& m) {
  const std::optional<double> number = Filling(m.root().input());
  if (!number || (!IsFloat(m.type().dtype) && std::fabs(*number) >= 0x1p53))
    return nullptr;
  // An index that is out of range must still make the run fail.
  if (m.root().Is(kGather) || m.root().Is(kGatherElements)) {
    const Expr& length = m.root().input()->shape()[AxisOf(m.root())];
    const auto last = static_cast<double>(e.sizes().Bounds(length).min - 1);
    if (!ElementBounds(e.sizes(), m.root().input(1)).IsWithin(0, last))
      return nullptr;
  }
  return e.Expand(e.Scalar(*number, m.type().dtype), m.type().shape);
}

}  // namespace

const Rules& BroadcastRules() {
  static const absl::NoDestructor rules(Rules{
      {"broadcast-implicitly", Op({kAdd, kSub, kMul, kDiv, kAnd, kOr, kWhere}),
       BroadcastImplicitly},
      {"compute-before-expanding",
       Op({kAdd, kAnd, kCast, kEqual, kLess, kLessOrEqual, kMax, kMin, kMul,
           kNot, kOr, kSub, kWhere}),
       ComputeBeforeExpanding},
      {"refill-shape",
       Op({kGather, kGatherElements, kReshapeOp, kSlice, kTile, kTranspose}),
       RefillShape},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
