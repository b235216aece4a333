#include "ferry/backends/onnx/passes/tied_tables.h"

#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {
namespace {

using Tables = absl::flat_hash_set<const Value*>;

// Those that only lookups and transposes read.
Tables FindTiedTables(const Block& graph) {
  Tables tied, others(graph.results.begin(), graph.results.end());
  Walk(graph, [&](const Node& node) {
    const Node* transpose =
        node.Is(kMatMul) ? node.input(1)->DefinedBy(kTranspose) : nullptr;
    if (transpose != nullptr && transpose->input()->rank() == 2 &&
        StoredElements(transpose->input()) != nullptr) {
      tied.insert(transpose->input());
    }
    for (const Block& region : node.regions)
      others.insert(region.results.begin(), region.results.end());
    if (node.Is(kTranspose)) return;
    if (node.Is(kGather) && AxisOf(node) == 0) {
      others.insert(node.input(1));
    } else {
      node.ForEachOperand([&](const Value* read) { others.insert(read); });
    }
  });
  for (const Value* value : others) tied.erase(value);
  return tied;
}

}  // namespace

absl::StatusOr<bool> TransposeTiedTables(OnnxProgram& model) {
  const Tables tied = FindTiedTables(model.program.graph);
  if (tied.empty()) return false;
  Tables transposed;
  const auto store_transposed = [&](Emitter& e, const Match& m) {
    const Value* table = m.root().output();
    const HostTensor elements = StoredElements(table)->Permute({1, 0});
    Value* columns = e.Op(m.root().op, {elements},
                          {table->dtype(), ShapeOf(elements.shape())});
    if (!table->name.empty()) columns->name = table->name + ".T";
    transposed.insert(columns);
    return e.Transpose(columns, {1, 0});
  };
  const auto among = [](const Tables& tables) {
    return [&tables](const Value& value) { return tables.contains(&value); };
  };
  const Pattern rows =
      Op(kTranspose, {Pattern("columns").Where(among(transposed))});
  return ApplyRules({{"store-transposed",
                      Op({kConstantOp, kStreamedConstantOp}).Where(among(tied)),
                      store_transposed},
                     {"read-columns", Op(kTranspose, {rows}),
                      [](Emitter&, const Match& m) { return m["columns"]; }}},
                    model);
}

}  // namespace ferry::onnx_backend
