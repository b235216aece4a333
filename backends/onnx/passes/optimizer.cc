#include "ferry/backends/onnx/passes/optimizer.h"

#include <algorithm>
#include <utility>

#include "ferry/backends/onnx/passes/folding.h"
#include "ferry/backends/onnx/passes/known_nodes.h"
#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"
#include "ferry/core/ir/dead_code.h"

namespace ferry::onnx_backend {
namespace {

constexpr int kMaxSweeps = 8;
// A result may be this large even if its operands are smaller.
constexpr int64_t kSmallBytes = 16 << 10;
// Limits on what folding computes and holds: for one node, and for a whole
// graph.
constexpr int64_t kMaxFoldedBytes = 4 << 20;
constexpr int64_t kFoldingBudget = 64 << 20;

// Rebuilds the graph in order, so that each node meets simplified operands.
class Optimizer {
 public:
  Optimizer(const ShapeEnv& sizes, int opset)
      : context_{Emitter(sizes, opset)} {
    for (const auto family : {LayoutRules, AlgebraRules, IndexingRules,
                              ReductionRules, FusionRules, TransformerRules}) {
      for (const Rule& rule : family()) rules_[rule.op].push_back(&rule);
    }
  }

  // Returns whether anything changed. The first sweep only merges equal nodes,
  // so that later ones can trust the counts of uses.
  bool Sweep(Block& graph, bool simplify) {
    RemoveDeadCode(graph, HasEffect);
    simplify_ = simplify;
    context_.uses.clear();
    CountUses(graph);
    Rebuild(graph);
    const bool changed = !replaced_.empty();
    replaced_.clear();
    retired_.clear();
    return changed;
  }

 private:
  void CountUses(const Block& block) {
    for (const auto& node : block.nodes) {
      node->ForEachOperand(
          [&](const Value* operand) { ++context_.uses[operand]; });
      for (const Block& region : node->regions) CountUses(region);
    }
    for (const Value* result : block.results) ++context_.uses[result];
  }

  Value* Forward(Value* value) const {
    const auto found = replaced_.find(value);
    return found == replaced_.end() ? value : found->second;
  }

  void Rebuild(Block& block) {
    const size_t scope = known_.EnterRegion();
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {}))
      Place(std::move(node), block);
    for (Value*& result : block.results) result = Forward(result);
    known_.LeaveRegion(scope);
  }

  // Appends the node, or whatever replaces it, to `block`.
  void Place(std::unique_ptr<Node> node, Block& block) {
    node->ReplaceOperands([&](Value* operand) { return Forward(operand); });
    for (Block& region : node->regions) Rebuild(region);
    // A function cannot share what was computed before or after its call.
    if (node->Is(kBoundaryOp)) known_.ForgetComputed();
    Block added;
    context_.emitter.SwitchTo(&added);
    context_.emitter.set_location(node->location);
    std::vector<Value*> outputs =
        simplify_ ? Simplify(*node) : std::vector<Value*>();
    if (const Node* twin =
            outputs.empty() ? known_.FindOrAdd(*node) : nullptr) {
      for (const auto& output : twin->outputs) outputs.push_back(output.get());
    }
    if (outputs.empty()) {
      block.nodes.push_back(std::move(node));
      return;
    }
    for (std::unique_ptr<Node>& fresh : added.nodes)
      Place(std::move(fresh), block);
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value* value = replaced_[node->output(i)] = Forward(outputs[i]);
      const int uses = context_.uses[node->output(i)];
      context_.uses[value] += uses;
      if (value->name.empty()) value->name = node->output(i)->name;
    }
    retired_.push_back(std::move(node));
  }

  std::vector<Value*> Simplify(const Node& node) {
    if (node.outputs.empty() || node.Is(kConstantOp)) return {};
    std::vector<Value*> outputs;
    for (const HostTensor& tensor : Fold(node)) {
      Value* constant = outputs.emplace_back(context_.emitter.Constant(tensor));
      if (node.Is("Transpose") && !node.input()->name.empty())
        constant->name = node.input()->name + ".T";
    }
    const auto rules = rules_.find(node.op);
    if (!outputs.empty() || rules == rules_.end()) return outputs;
    for (const Rule* rule : rules->second) {
      if (Value* simpler = rule->apply(context_, node)) return {simpler};
    }
    return {};
  }

  // Folds only what leaves the file no larger, beyond a little.
  std::vector<HostTensor> Fold(const Node& node) {
    bool constant = node.regions.empty();
    int64_t read = 0, freed = 0, written = 0;
    node.ForEachOperand([&](const Value* operand) {
      constant &= operand->constant() != nullptr;
      const int64_t bytes = constant ? operand->constant()->byte_size() : 0;
      read += bytes;
      if (context_.IsOnlyUse(operand)) freed += bytes;
    });
    for (size_t i = 0; constant && i < node.outputs.size(); ++i) {
      const std::optional<Dims> shape = StaticDims(node.output(i)->shape());
      constant =
          shape && CountElements(*shape) && SizeOf(node.output(i)->dtype()) > 0;
      if (constant)
        written += *CountElements(*shape) * SizeOf(node.output(i)->dtype());
    }
    // Parts of a weight are mostly disjoint, as those of each expert or gate
    // are.
    const bool takes_part =
        (node.Is("Slice") || node.Is("Gather")) && 2 * written <= read;
    if (!constant || (written > std::max(freed, kSmallBytes) && !takes_part))
      return {};
    std::vector<HostTensor> folded = FoldView(node);
    if (!folded.empty() ||
        std::max(read, written) > std::min(kMaxFoldedBytes, budget_))
      return folded;
    folded = FoldComputation(node);
    if (!folded.empty()) budget_ -= written;
    return folded;
  }

  RuleContext context_;
  bool simplify_ = false;
  int64_t budget_ = kFoldingBudget;
  absl::flat_hash_map<std::string_view, std::vector<const Rule*>> rules_;
  KnownNodes known_;
  absl::flat_hash_map<const Value*, Value*> replaced_;
  std::vector<std::unique_ptr<Node>>
      retired_;  // Keeps the keys above distinct.
};

}  // namespace

void Optimize(Program& program, int opset) {
  Optimizer optimizer(program.sizes, opset);
  optimizer.Sweep(program.graph, /*simplify=*/false);
  for (int i = 0;
       i < kMaxSweeps && optimizer.Sweep(program.graph, /*simplify=*/true);)
    ++i;
}

}  // namespace ferry::onnx_backend
