#include "ferry/backends/onnx/targets/onnxruntime/caches.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"

namespace ferry::onnx_backend::contrib {
namespace {

// Whether a size that must be computed has `symbol` in it, other than `known`.
bool NeedsSymbol(const Block& graph, const std::string& symbol,
                 const Expr& known) {
  std::vector<std::string> names;
  const auto see = [&](const Expr& size) {
    if (size != known && size != known - 1) CollectSymbols(size, names);
  };
  Walk(graph, [&](const Node& node) {
    if (node.Is(kSizesOp))
      node.ForEachLeaf([&](const Arg& size) { see(size.expr()); });
    if (node.Is(kReshapeOp) || node.Is(kExpandOp))
      std::ranges::for_each(node.output()->shape(), see);
  });
  return std::ranges::count(names, symbol) > 0;
}

}  // namespace

bool IsDecoderCache(const Value* value) {
  const std::vector<std::string_view> parts = absl::StrSplit(value->name, '.');
  int layer = 0;
  return value->producer == nullptr && parts.size() == 3 &&
         parts[0] == "past_key_values" && absl::SimpleAtoi(parts[1], &layer) &&
         (parts[2] == "key" || parts[2] == "value");
}

Condition StepIsAccepted(const Expr& batch, const Expr& tokens,
                         const Expr& past) {
  return Le(batch, 1) || Le(tokens, 1) || Le(past, 0);
}

void DeclareAcceptedSteps(Program& program) {
  std::vector<Condition> declared;
  for (const auto& node : program.graph.nodes) {
    if (!node->Is(kGroupQueryAttention) || node->input(3) == nullptr) continue;
    const Shape& queries = node->input()->shape();
    const Condition accepted =
        StepIsAccepted(queries[0], queries[1], node->input(3)->shape()[2]);
    if (std::ranges::count(declared, accepted) > 0 ||
        program.sizes.Proves(accepted))
      continue;
    declared.push_back(accepted);
    program.sizes.Assume(accepted);
  }
}

// A cache that is a buffer is longer than the past. The length of the past is
// then that of the mask, less the new tokens.
absl::Status ShareCacheBuffers(OnnxProgram& model) {
  Block& graph = model.program.graph;
  const auto first = std::ranges::find_if(graph.nodes, [](const auto& node) {
    return node->Is(kGroupQueryAttention) && node->input(3) != nullptr &&
           IsDecoderCache(node->input(3));
  });
  if (first == graph.nodes.end()) return absl::OkStatus();
  const ShapeEnv& sizes = model.program.sizes;
  const Expr past = sizes.Simplify((*first)->input(3)->shape()[2]),
             tokens = sizes.Simplify((*first)->input()->shape()[1]),
             total = past + tokens;
  const auto is_given = [&](const Expr& size) {
    return size.is_constant() ||
           std::ranges::any_of(graph.params, [&](const auto& input) {
             return std::ranges::any_of(input->shape(), [&](const Expr& axis) {
               return sizes.Simplify(axis) == size;
             });
           });
  };
  if (past.AsSymbol() == nullptr || !is_given(total) || !is_given(tokens) ||
      !NeedsSymbol(graph, *past.AsSymbol(), total))
    return absl::OkStatus();
  Block start;
  Emitter e(sizes, model.opset);
  e.SwitchTo(&start);
  e.Append(kDefineOp,
           {e.Zip(kSub, e.Int(total), e.Int(tokens)), *past.AsSymbol()}, {});
  graph.nodes.insert(graph.nodes.begin(),
                     std::make_move_iterator(start.nodes.begin()),
                     std::make_move_iterator(start.nodes.end()));
  return absl::OkStatus();
}

}  // namespace ferry::onnx_backend::contrib
