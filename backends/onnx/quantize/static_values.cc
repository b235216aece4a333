#include "ferry/backends/onnx/quantize/static_values.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ops/builder.h"

namespace ferry::quantize {

namespace {

using StaticUses = absl::flat_hash_map<const Node*, const LayerUse*>;

// The values that reach a layer which is not static. ONNX Runtime would
// quantize that layer by itself if they came from bytes.
absl::flat_hash_set<const Value*> FloatInputs(const Block& graph,
                                              const StaticUses& static_uses) {
  constexpr OpName kLayers[] = {"ferry::conv", "ferry::conv_transpose",
                                "ferry::linear"};
  absl::flat_hash_set<const Node*> static_nodes;
  for (const auto& [last, use] : static_uses) static_nodes.insert(use->node);
  absl::flat_hash_set<const Value*> inputs;
  Walk(graph, [&](const Node& node) {
    if (!node.op.IsAnyOf(kLayers) || static_nodes.contains(&node)) return;
    for (const Value* x = node.input(); inputs.insert(x).second;) {
      if (x->producer != nullptr &&
          (ops::IsView(*x->producer) || x->producer->Is("ferry::max_pool")))
        x = x->producer->input();
    }
  });
  return inputs;
}

}  // namespace

StaticValues StaticValues::Of(const Network& network, const Plan& plan) {
  // Runtimes have kernels for these on bytes.
  constexpr OpName kOnBytes[] = {"ferry::add", "ferry::avg_pool", "ferry::cat",
                                 "ferry::max_pool"};
  const Block& graph = network.program().graph;
  StaticUses static_uses;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    const LayerUse& use = network.layers()[i].uses[0];
    if (plan.layers[i].format.activations == Activations::kStatic)
      static_uses[use.last] = &use;
  }
  if (static_uses.empty()) return {};
  const auto float_inputs = FloatInputs(graph, static_uses);
  StaticValues values;
  absl::flat_hash_set<const Value*> listed;
  const auto list = [&](const Value* value) {
    if (listed.insert(value).second) values.all.push_back(value);
  };
  for (const auto& node : graph.nodes) {
    bool takes_bytes = node->op.IsAnyOf(kOnBytes);
    node->ForEachOperand([&](const Value* operand) {
      takes_bytes &= values.kept_rounded.contains(operand);
    });
    if (const auto use = static_uses.find(node.get());
        use != static_uses.end()) {
      list(use->second->input());
      takes_bytes = true;
    }
    if (!takes_bytes || plan.is_symmetric) continue;
    // Rounding clamps, so a runtime drops these.
    const Value* output = node->output();
    if (const Node* next = network.OnlyUser(output);
        next != nullptr && next->input() == output &&
        (next->Is("aten::relu") || next->Is("ferry::clip")) &&
        std::ranges::count(graph.nodes, next, &std::unique_ptr<Node>::get) > 0)
      output = next->output();
    if (output->dtype() != DType::kF32 || float_inputs.contains(output) ||
        std::ranges::count(graph.results, output) > 0)
      continue;
    list(output);
    values.kept_rounded.insert(output);
  }
  return values;
}

}  // namespace ferry::quantize
