#include "ferry/backends/onnx/empty_operands.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ferry/backends/onnx/emitter.h"
#include "ferry/backends/onnx/sized_ops.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ir/dead_code.h"

namespace ferry::onnx_backend {
namespace {

// An operator, and how many of its first inputs need elements.
constexpr std::pair<std::string_view, size_t> kNeedElements[] = {
    {"Attention", 3},  {"AveragePool", 1},
    {"GRU", 1},        {"GlobalAveragePool", 1},
    {"GridSample", 2}, {"InstanceNormalization", 1},
    {"LSTM", 1},       {"MaxPool", 1},
    {"RNN", 1},
};

Shape BatchOf(const Value* x) { return SubShape(x->shape(), 0, x->rank() - 2); }

// Whether ONNX Runtime makes the Transpose that gives `x` part of a product.
bool IsFusedTranspose(const Value* x) {
  while (x->DefinedBy("Cast") || x->DefinedBy(kBoundaryOp))
    x = x->producer->input();
  const Node* transpose = x->DefinedBy("Transpose");
  if (transpose == nullptr) return false;
  Dims batch = transpose->attr("perm").ints();
  batch.resize(batch.size() - 2);
  return batch == AxisRange(0, std::ssize(batch)) ||
         batch == AxisRange(1, std::ssize(batch) + 1);
}

// Whether this is part of a GELU that ONNX Runtime fuses with the bias before
// it. That kernel divides by the length of the bias.
bool HasFusedBias(const Node& node) {
  if (!node.Is("Gelu") && !node.Is("Erf")) return false;
  const Value* x = node.input();
  if (x->DefinedBy("Div") || x->DefinedBy("Mul")) x = x->producer->input();
  const Node* sum = x->DefinedBy("Add");
  return sum != nullptr &&
         (sum->input(0)->rank() == 1 || sum->input(1)->rank() == 1);
}

class EmptyOperands {
 public:
  EmptyOperands(const ShapeEnv& sizes, int opset) : e_(sizes, opset) {}

  std::vector<Condition> Run(Block& graph) && {
    Rewrite(graph);
    return std::move(needs_);
  }

 private:
  void Rewrite(Block& block) {
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      for (Block& region : node->regions) Rewrite(region);
      e_.SwitchTo(&block);
      e_.set_location(node->location);
      if (node->Is("MatMul") && node->output()->rank() > 2) MendProduct(*node);
      for (const auto& [op, count] : kNeedElements) {
        for (size_t i = 0; node->Is(op) && i < count; ++i)
          Need(node->input(i)->shape());
      }
      if (node->Is("LayerNormalization")) Need(node->input(1)->shape());
      if (HasFusedBias(*node)) Need({node->input()->shape().back()});
      block.nodes.push_back(std::move(node));
    }
  }

  bool MayBeEmpty(const Shape& sizes) const {
    return std::ranges::any_of(
        sizes, [&](const Expr& size) { return !e_.Knows(Gt(size, 0)); });
  }

  // Returns whether that rules out 0 for all. The data cannot be restricted.
  bool Need(const Shape& sizes) {
    bool all = true;
    for (const Expr& size : sizes) {
      const Condition positive = e_.sizes().Simplify(Gt(size, 0));
      if (e_.Knows(positive)) continue;
      if (e_.sizes().Example(positive) == false ||
          std::ranges::any_of(positive.Symbols(), [&](const std::string& name) {
            return e_.sizes().Find(name)->data_dependent;
          })) {
        all = false;
      } else {
        AddOnce(positive, needs_);
      }
    }
    return all;
  }

  // MatMul broadcasts wrongly if a batch axis or the summed one is empty, and
  // with a Transpose fused into it, leaves sums of no terms uninitialized.
  void MendProduct(Node& product) {
    const Shape batch = BatchOf(product.output());
    const Expr terms = product.input(0)->shape().back();
    const bool no_terms = MayBeEmpty({terms}), no_batch = MayBeEmpty(batch);
    Value *a = product.input(0), *b = product.input(1);
    // It takes an empty `b` for one matrix, by the rows that `b` has in memory.
    const Shape risky =
        Joined(batch, {terms, IsFusedTranspose(b) ? b->shape().back() : 1});
    const bool one_matrix = Product(BatchOf(b)) == 1;
    const bool expands[] = {MayBeEmpty(risky) && BatchOf(a) != batch,
                            no_batch && !one_matrix && BatchOf(b) != batch};
    const bool separates[] = {
        IsFusedTranspose(a) && (no_terms || (no_batch && BatchOf(b) != batch)),
        IsFusedTranspose(b) && no_terms};
    if (!expands[0] && !expands[1] && !separates[0] && !separates[1]) return;
    // A layer with weights is worth more than a copy on every call.
    if ((a->constant() || b->constant()) && Need(risky)) return;
    const Expr empty = 1 - Min(Product(risky), 1);
    Shape stretched = batch;
    for (Expr& size : stretched) size = 1 + (size - 1) * empty;
    for (const int i : {0, 1}) {
      Value* x = product.input(i);
      if (expands[i]) {
        x = e_.Expand(x, e_.Broadcast(x->shape(), Joined(stretched, {1, 1})));
      }
      product.args[i] = separates[i] && !expands[i] ? e_.Apart(x) : x;
    }
  }

  Emitter e_;
  std::vector<Condition> needs_;
};

// They come first, but after the inputs that are sizes.
void AddChecks(const std::vector<Condition>& needs, Block& graph) {
  auto place = graph.nodes.begin();
  for (auto node = place; node != graph.nodes.end(); ++node) {
    if ((*node)->Is(kDefineOp) && (*node)->input()->producer == nullptr)
      place = node + 1;
  }
  for (const Condition& cond : needs) {
    auto check = std::make_unique<Node>(
        Node{.op = std::string(kCheckOp), .args = {cond}});
    place = graph.nodes.insert(place, std::move(check)) + 1;
  }
}

}  // namespace

std::vector<Condition> HandleEmptyOperands(Program& program, int opset) {
  RemoveDeadCode(program.graph, HasEffect);
  std::vector<Condition> needs =
      EmptyOperands(program.sizes, opset).Run(program.graph);
  if (program.rules.check_all) AddChecks(needs, program.graph);
  return needs;
}

}  // namespace ferry::onnx_backend
