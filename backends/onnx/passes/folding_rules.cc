// Decides which nodes to compute at export.

#include <algorithm>
#include <optional>

#include "ferry/backends/onnx/passes/folding.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// A result may be this large even if its operands are smaller.
constexpr int64_t kSmallBytes = 16 << 10;
// Limits on what folding computes and holds: for one node, and for a whole
// graph.
constexpr int64_t kMaxFoldedBytes = 4 << 20;
constexpr int64_t kFoldingBudget = 64 << 20;

bool ComesFromConstants(const Value& value) {
  const Node& node = *value.producer;
  return node.input() != nullptr && node.regions.empty() &&
         std::ranges::all_of(node.args, [&](const Arg& arg) {
           return arg.value() == nullptr ||
                  arg.value()->constant() != nullptr ||
                  (&arg == &node.args[0] &&
                   StoredElements(arg.value()) != nullptr);
         });
}

// Folds only what leaves the file no larger, beyond a little.
std::vector<HostTensor> FoldIfSmall(const Match& m, int64_t& folded_bytes) {
  const Node& node = m.root();
  int64_t read = 0, freed = 0, written = 0;
  node.ForEachOperand([&](const Value* operand) {
    const int64_t bytes =
        StoredElements(operand)->numel() * SizeOf(operand->dtype());
    read += bytes;
    if (m.IsUsedOnce(operand)) freed += bytes;
  });
  for (const auto& output : node.outputs) {
    const std::optional<Dims> shape = StaticDims(output->shape());
    if (!shape || !CountElements(*shape) || SizeOf(output->dtype()) <= 0)
      return {};
    written += *CountElements(*shape) * SizeOf(output->dtype());
  }
  // Parts of a weight are mostly disjoint, as those of each expert or gate are.
  const bool takes_part =
      (node.Is(kSlice) || node.Is(kGather)) && 2 * written <= read;
  if (written > std::max(freed, kSmallBytes) && !takes_part) return {};
  std::vector<HostTensor> folded = FoldView(node);
  if (!folded.empty() || node.input()->constant() == nullptr ||
      std::max(read, written) >
          std::min(kMaxFoldedBytes, kFoldingBudget - folded_bytes))
    return folded;
  folded = FoldComputation(node);
  if (!folded.empty()) folded_bytes += written;
  return folded;
}

}  // namespace

Rules FoldingRules(int64_t& folded_bytes) {
  const auto fold = [&folded_bytes](Emitter& e, const Match& m) {
    std::vector<Value*> constants;
    const bool streams = m.root().input()->constant() == nullptr;
    for (const HostTensor& tensor : FoldIfSmall(m, folded_bytes))
      constants.push_back(streams ? e.Op(kStreamedConstantOp, {tensor},
                                         {DType::kF32, ShapeOf(tensor.shape())})
                                  : e.Constant(tensor));
    if (const std::string& name = m.root().input()->name;
        !constants.empty() && m.root().Is(kTranspose) && !name.empty())
      constants[0]->name = name + ".T";
    return constants;
  };
  return {{"fold-constants", AnyOp().Where(ComesFromConstants), fold}};
}

}  // namespace ferry::onnx_backend
