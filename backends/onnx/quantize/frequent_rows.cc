#include "ferry/backends/onnx/quantize/frequent_rows.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/builder_status.h"

namespace ferry::quantize {
namespace {

using ops::Val;

constexpr int64_t kLeastRowsToSplit = 8192;

// The same as the node gives, from the two parts of its table.
Val FromParts(ops::Builder& b, const Node& node, const Layer& table) {
  const int64_t rows = table.rows(), frequent = rows / 8;
  const DType dtype = node.output()->dtype();
  const std::array<Val, 2> parts = {
      b.Constant(table.weight.Slice(0, 0, frequent), table.name + ".frequent")
          .To(dtype),
      b.Constant(table.weight.Slice(0, frequent, rows - frequent),
                 table.name + ".rare")
          .To(dtype)};
  if (node.Is("ferry::take")) {
    const Val given = Val(&b, node.input(2)).To(DType::kI64),
              id = Where(given < 0, given + rows, given);
    const Val first = parts[0].Take(0, Minimum(id, frequent - 1));
    const Val rest = parts[1].Take(0, Maximum(id - frequent, 0));
    return Where((id < frequent).Unsqueeze(-1), first, rest);
  }
  const Val x(&b, node.input()), bias(&b, node.input(2));
  const Val y = ops::Cat({MatMul(x, parts[0].Permute({1, 0})),
                          MatMul(x, parts[1].Permute({1, 0}))},
                         -1);
  return bias ? y + bias : y;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> SplitOffFrequentRows(
    std::unique_ptr<Network> network) {
  absl::flat_hash_map<const Node*, const Layer*> tables;
  for (const Layer& layer : network->layers()) {
    if (layer.TiedProduct() == nullptr || layer.rows() < kLeastRowsToSplit ||
        layer.IsUsedAs(LayerUse::Kind::kOther))
      continue;
    for (const LayerUse& use : layer.uses) tables[use.node] = &layer;
  }
  if (tables.empty()) return network;
  Program program = network->TakeProgram();
  ops::Builder b(program);
  for (std::unique_ptr<Node>& node : std::exchange(program.graph.nodes, {})) {
    if (const auto table = tables.find(node.get()); table != tables.end()) {
      b.set_location(node->location);
      node->args = {FromParts(b, *node, *table->second), "preserve", Arg()};
      node->op = "ferry::copy";
    }
    program.graph.nodes.push_back(std::move(node));
  }
  FERRY_RETURN_IF_ERROR(StatusOf(b));
  return Network::Of(std::move(program));
}

}  // namespace ferry::quantize
