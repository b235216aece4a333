#ifndef FERRY_API_FOREIGN_NODES_H_
#define FERRY_API_FOREIGN_NODES_H_

// ONNX nodes for operators whose meaning Ferry does not know.

#include <span>
#include <string_view>
#include <vector>

#include "ferry/core/ir/graph.h"
#include "ferry/core/ops/builder.h"

namespace ferry {

inline constexpr std::string_view kAtenOp = "org.pytorch.aten::ATen";

// An argument as the input of a node: numbers, and lists of them, become
// tensors.
Arg AsInput(ops::Builder& builder, const Node& node, const Arg& arg);

// The types that the source has for the outputs; empty unless it has all.
std::vector<Type> RecordedTypes(const Node& node);

// Appends `op` in place of `node`. Sizes that are not yet known become new
// ones.
std::vector<Arg> AppendForeign(ops::Builder& builder, const Node& node,
                               std::string_view op, std::vector<Arg> inputs,
                               std::vector<NamedArg> attributes,
                               std::vector<Type> types);

// The node that PyTorch's ONNX_ATEN_FALLBACK writes: the arguments are its
// inputs, and the attributes `operator` and `overload_name` say what to call.
std::vector<Arg> AppendAten(ops::Builder& builder, const Node& node,
                            std::span<const Arg> args,
                            std::span<const NamedArg> keywords);

}  // namespace ferry

#endif  // FERRY_API_FOREIGN_NODES_H_
