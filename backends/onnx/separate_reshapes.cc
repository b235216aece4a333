#include "ferry/backends/onnx/separate_reshapes.h"

#include <memory>
#include <utility>

#include "ferry/backends/onnx/emitter.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

bool HasComputedShape(const Value* value) {
  // Runtimes inline functions.
  while (const Node* boundary = value->DefinedBy(kBoundaryOp))
    value = boundary->input();
  const Node* reshape = value->DefinedBy("Reshape");
  return reshape != nullptr && reshape->input(1)->constant() == nullptr &&
         value->rank() > 0;
}

void Separate(Block& block, Emitter& e) {
  for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
    for (Block& region : node->regions) Separate(region, e);
    if ((node->Is("Reshape") || node->Is("Squeeze") || node->Is("Unsqueeze")) &&
        StaticDims(node->output()->shape()) &&
        HasComputedShape(node->input())) {
      e.SwitchTo(&block);
      e.set_location(node->location);
      node->args[0] = e.Apart(node->input());
    }
    block.nodes.push_back(std::move(node));
  }
}

}  // namespace

void SeparateReshapes(Program& program, int opset) {
  Emitter emitter(program.sizes, opset);
  Separate(program.graph, emitter);
}

}  // namespace ferry::onnx_backend
