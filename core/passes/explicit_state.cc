#include "ferry/core/passes/explicit_state.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/pin_layouts.h"

namespace ferry {
namespace {

// The value keeps its address, so its uses need no change.
void MakeInput(Node& constant, Program& source) {
  if (source.examples.size() == source.graph.params.size())
    source.examples.push_back(constant.arg(0).tensor()->Copy());
  std::unique_ptr<Value> value = std::move(constant.outputs[0]);
  value->producer = nullptr;
  source.inputs.children.push_back({.key = value->name});
  source.graph.params.push_back(std::move(value));
}

}  // namespace

absl::Status ExposeState(Program& source, const OperatorOverrides* overrides) {
  FERRY_ASSIGN_OR_RETURN(
      Program primitives,
      Elaborate(source, {.rules = {.follow_sizes = true, .follow_values = true},
                         .overrides = overrides}));
  FERRY_ASSIGN_OR_RETURN(const std::vector<std::string> lost,
                         Functionalize(primitives));
  const auto is_state = [&](const Value& value) {
    return std::ranges::count(lost, value.name) > 0;
  };
  std::map<const Value*, std::optional<MemoryLayout>> layouts;
  std::erase_if(source.graph.nodes, [&](const std::unique_ptr<Node>& node) {
    if (!node->Is(kConstantOp) || !is_state(*node->output())) return false;
    const HostTensor& buffer = *node->arg(0).tensor();
    layouts[node->output()] = {buffer.shape(), buffer.strides()};
    MakeInput(*node, source);
    return true;
  });
  PinLayouts(source, [&](const Value& value) { return layouts[&value]; });

  Tree next = {Tree::Kind::kDict, "next"};
  for (const auto& input : source.graph.params) {
    if (!is_state(*input)) continue;
    source.graph.results.push_back(input.get());
    next.children.push_back({.key = input->name});
  }
  if (source.outputs.kind != Tree::Kind::kDict) {
    source.outputs.key = "output";
    source.outputs = {Tree::Kind::kDict, "", {source.outputs}};
  }
  source.outputs.children.push_back(std::move(next));
  return absl::OkStatus();
}

}  // namespace ferry
