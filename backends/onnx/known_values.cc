#include "ferry/backends/onnx/known_values.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/apply.h"

namespace ferry::onnx_backend {

void KnownValues::Add(const Node& node) {
  bool known = node.Is(kConstantOp) ||
               (eval::HasKernel(node.op) && !node.outputs.empty() &&
                !node.Is("ferry::random") && !node.Is("ferry::boundary"));
  node.ForEachLeaf([&](const Arg& leaf) {
    known &= leaf.value() != nullptr
                 ? Has(leaf.value())
                 : !leaf.is_number() || leaf.AsDouble().has_value();
  });
  for (const auto& output : node.outputs)
    known &= StaticDims(output->shape()).has_value();
  if (known) order_.emplace(&node, order_.size());
}

absl::StatusOr<KnownValues::Computed> KnownValues::Compute(
    const Value* known) const {
  if (known->constant() != nullptr)
    return Computed{*known->constant(), known->name};
  std::map<size_t, const Node*> needed;
  absl::flat_hash_map<const Value*, int> readers;
  for (std::vector<const Node*> open = {known->producer}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (!needed.emplace(order_.at(node), node).second) continue;
    node->ForEachOperand([&](const Value* operand) {
      ++readers[operand];
      open.push_back(operand->producer);
    });
  }
  absl::flat_hash_map<const Value*, HostTensor> tensors;
  std::vector<const Value*> constants;
  for (const auto& [position, node] : needed) {
    if (node->Is(kConstantOp)) {
      tensors[node->output()] = node->output()->constant()->ReadOnly();
      constants.push_back(node->output());
      continue;
    }
    std::vector<Arg> args;
    args.reserve(node->args.size());
    for (const Arg& arg : node->args) {
      args.push_back(arg.MapLeaves([&](const Arg& leaf) {
        return leaf.value() != nullptr ? Arg(tensors[leaf.value()]) : leaf;
      }));
    }
    Arg result = args[0];
    if (!node->Is("ferry::copy") && !node->Is("ferry::contiguous") &&
        !node->Is("ferry::number")) {
      eval::Effects effects = {.may_call_primitives = true};
      FERRY_ASSIGN_OR_RETURN(
          result, eval::Apply(node->op, args, {}, effects, node->location));
    }
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      tensors[node->output(i)] =
          eval::AsTensor(result.is_list() ? result.items()[i] : result);
    }
    node->ForEachOperand([&](const Value* operand) {
      if (--readers[operand] == 0) tensors.erase(operand);
    });
  }
  Computed computed = {tensors[known]};
  int64_t largest = 0;
  for (const Value* constant : constants) {
    constant->constant()->bytes().Evict();
    if (constant->constant()->numel() <= largest) continue;
    largest = constant->constant()->numel();
    computed.name = constant->name;
  }
  if (computed.tensor.bytes().writable()) {
    FERRY_ASSIGN_OR_RETURN(computed.tensor, Spill(computed.tensor));
  }
  return computed;
}

}  // namespace ferry::onnx_backend
