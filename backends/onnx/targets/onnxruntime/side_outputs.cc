#include "ferry/backends/onnx/targets/onnxruntime/side_outputs.h"

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/dead_code.h"

namespace ferry::onnx_backend::contrib {
namespace {

constexpr char kSideOutputsNote[] = "side_outputs";

void Redirect(Block& block, absl::flat_hash_map<Value*, Value*>& successors) {
  const auto latest = [&](Value* value) {
    const auto found = successors.find(value);
    return found != successors.end() ? found->second : value;
  };
  std::vector<Value*> added;
  for (const auto& node : block.nodes) {
    const Arg note = node->attr(kSideOutputsNote);
    if (!note.is_none())
      node->attrs = WithAttribute(node->attrs, kSideOutputsNote, {});
    node->ReplaceOperands(latest);
    for (Block& region : node->regions) Redirect(region, successors);
    for (size_t i = 0; i < note.items().size(); ++i) {
      Value* earlier = note.items()[i].value();
      if (earlier == nullptr ||
          !successors.emplace(earlier, node->output(i)).second)
        continue;
      node->output(i)->name = earlier->name;
      added.push_back(earlier);
    }
  }
  for (Value*& result : block.results) result = latest(result);
  // What a region computes does not exist outside it.
  for (Value* earlier : added) successors.erase(earlier);
}

}  // namespace

NamedArg SideOutputs(const std::vector<Value*>& equals) {
  return {kSideOutputsNote, equals};
}

void UseSideOutputs(Block& graph) {
  absl::flat_hash_map<Value*, Value*> successors;
  Redirect(graph, successors);
  RemoveDeadCode(graph, HasEffect);
}

}  // namespace ferry::onnx_backend::contrib
