#include "ferry/core/eval/widened_weights.h"

#include <algorithm>
#include <string_view>

namespace ferry::eval {

std::optional<HostTensor> WeightWidenedBy(const Node* node) {
  if (node == nullptr || node->args.size() != 2 || !node->attrs.empty() ||
      node->outputs.size() != 1 || node->input() == nullptr)
    return std::nullopt;
  if (node->Is("ferry::permute")) {
    const std::optional<HostTensor> weight =
        WeightWidenedBy(node->input()->DefinedBy("ferry::cast"));
    if (!weight || weight->rank() != 2 || node->arg(1).ints() != Dims{1, 0})
      return std::nullopt;
    return weight->Permute({1, 0});
  }
  const HostTensor* weight = node->input()->constant();
  if ((!node->Is("aten::to") && !node->Is("ferry::cast")) ||
      node->arg(1).dtype() != DType::kF32 || weight == nullptr ||
      !IsHalf(weight->dtype()))
    return std::nullopt;
  return *weight;
}

bool IsProductOrLookup(const Node& node) {
  constexpr std::string_view kOps[] = {
      "aten::addmm", "aten::embedding", "aten::linear",  "aten::matmul",
      "aten::mm",    "ferry::linear",   "ferry::matmul", "ferry::take"};
  const std::string_view op = node.op;
  return std::ranges::count(kOps, op.substr(0, op.find('.'))) > 0 &&
         !op.ends_with("out");
}

}  // namespace ferry::eval
