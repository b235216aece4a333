#include "ferry/backends/onnx/passes/rotary_tables.h"

#include <vector>

namespace ferry::onnx_backend {
namespace {

// What a Concat joins to itself along the last axis.
Value* Doubled(const Value* value) {
  const Node* concat = value->DefinedBy(kConcat);
  return concat != nullptr && concat->args.size() == 2 &&
                 concat->input(0) == concat->input(1) &&
                 AxisOf(*concat) == value->rank() - 1
             ? concat->input(0)
             : nullptr;
}

// Whether the node treats each element of the last axis alike, and in place.
bool KeepsLastAxis(const Node& node) {
  const Value* source = node.input();
  if (source == nullptr || source->rank() == 0 ||
      source->shape().back() != node.output()->shape().back())
    return false;
  if (node.Is(kSlice)) {
    const HostTensor* axes =
        node.input(3) ? node.input(3)->constant() : nullptr;
    return axes != nullptr && axes->numel() == 1 && axes->ToInts()[0] >= 0 &&
           axes->ToInts()[0] < source->rank() - 1;
  }
  return node.Is(kCos) || node.Is(kSin) || node.Is(kCast) ||
         node.Is(kReshapeOp) || node.Is(kExpandOp) ||
         (node.Is(kMul) && node.input(1)->rank() == 0) ||
         (node.Is(kGather) && AxisOf(node) < source->rank() - 1);
}

}  // namespace

Value* FactorOfEachPair(Emitter& e, Value* factors, bool interleaved) {
  const Node* node = factors->producer;
  const int64_t last = factors->rank() - 1;
  if (node == nullptr || last < 0 ||
      factors->shape()[last].AsInt().value_or(1) % 2 != 0)
    return nullptr;
  const int64_t pairs = factors->shape()[last].offset() / 2;
  const Shape halved = WithSize(factors->shape(), last, pairs);
  if (const HostTensor* tensor = factors->constant()) {
    const int64_t step = interleaved ? 2 : 1;
    const HostTensor firsts = tensor->Slice(last, 0, pairs, step);
    return firsts == tensor->Slice(last, interleaved ? 1 : pairs, pairs, step)
               ? e.Constant(firsts)
               : nullptr;
  }
  if (!interleaved && node->Is(kConcat)) return Doubled(factors);
  if (interleaved && node->Is(kReshapeOp) && node->input()->rank() > 0 &&
      node->input()->shape().back() == 2) {
    const Value* twins = node->input();
    const Node* expand = twins->DefinedBy(kExpandOp);
    Value* single = expand != nullptr ? expand->input() : Doubled(twins);
    if (single != nullptr &&
        single->shape() == WithSize(twins->shape(), twins->rank() - 1, 1))
      return e.Reshape(single, halved);
  }
  if (!KeepsLastAxis(*node)) return nullptr;
  std::vector<Arg> operands = node->args;
  operands[0] = FactorOfEachPair(e, node->input(), interleaved);
  if (operands[0].is_none()) return nullptr;
  return e.Multi(node->op, operands, {{factors->dtype(), halved}},
                 node->attrs)[0];
}

}  // namespace ferry::onnx_backend
