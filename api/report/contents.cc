#include "ferry/api/report/contents.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"

namespace ferry {
namespace {

std::vector<Report::Weight> WeightsOf(const Block& graph) {
  std::vector<Report::Weight> weights;
  absl::flat_hash_map<const Value*, size_t> places;
  Walk(graph, [&](const Node& node) {
    const HostTensor* tensor = node.arg(0).tensor();
    if (tensor != nullptr && !node.outputs.empty()) {
      // The writer may store another type than the tensor has.
      const DType dtype = node.output()->dtype();
      places[node.output()] = weights.size();
      weights.push_back({.name = node.output()->name,
                         .dtype = dtype,
                         .bytes = (tensor->numel() * BitsOf(dtype) + 7) / 8});
    }
    node.ForEachOperand([&](const Value* operand) {
      const auto found = places.find(operand);
      if (found != places.end() && node.location &&
          weights[found->second].module.empty())
        weights[found->second].module = node.location->module;
    });
  });
  return weights;
}

struct FusibleLayer {
  std::string_view name;
  std::string_view in_source;  // Part of the name of its ATen operators.
  std::array<std::string_view, 3> in_export;  // Of any domain.
};

constexpr FusibleLayer kFusibleLayers[] = {
    {"attention",
     "attention",
     {"Attention", "MultiHeadAttention", "GroupQueryAttention"}},
    {"rotary embedding", "", {"RotaryEmbedding"}},
    {"RMS norm",
     "rms_norm",
     {"RMSNormalization", "SimplifiedLayerNormalization",
      "SkipSimplifiedLayerNormalization"}},
    {"layer norm",
     "layer_norm",
     {"LayerNormalization", "SkipLayerNormalization"}},
    {"batch norm", "batch_norm", {"BatchNormalization"}},
    {"GELU", "gelu", {"Gelu", "BiasGelu", "FastGelu"}},
    {"quantized product", "", {"MatMulNBits"}},
    {"quantized lookup", "", {"GatherBlockQuantized"}},
};

std::string_view WithoutDomain(std::string_view op) {
  return op.substr(op.rfind(':') + 1);
}

Report::Fusion FusionOf(const FusibleLayer& layer, const Block& source,
                        const Block& exported) {
  Report::Fusion fusion = {.layer = std::string(layer.name)};
  absl::flat_hash_set<std::string_view> results;
  Walk(source, [&](const Node& node) {
    if (layer.in_source.empty() || !node.op.text().starts_with("aten::") ||
        !absl::StrContains(node.op.text(), layer.in_source))
      return;
    ++fusion.source_calls;
    if (!node.outputs.empty() && !node.output()->name.empty())
      results.insert(node.output()->name);
  });
  Walk(exported, [&](const Node& node) {
    const std::string_view op = WithoutDomain(node.op);
    // A product that a batch norm was folded into gives that norm's result.
    const bool absorbed =
        (op == "Conv" || op == "ConvTranspose" || op == "Gemm") &&
        layer.in_source == "batch_norm" && !node.outputs.empty() &&
        results.contains(node.output()->name);
    if (absorbed || (!op.empty() && std::ranges::count(layer.in_export, op)))
      ++fusion.nodes[std::string(op)];
  });
  return fusion;
}

}  // namespace

void DescribeContents(const Program& source, const Program& exported,
                      Report& report) {
  if (!report.detailed) return;
  report.weights = WeightsOf(exported.graph);
  // A function's body may hold the fused node that seems to be missing.
  bool calls_functions = false;
  Walk(exported.graph, [&](const Node& node) {
    calls_functions |= node.op.text().find("::") != std::string_view::npos &&
                       !node.op.text().starts_with("com.microsoft::") &&
                       !node.op.text().starts_with("::");
  });
  report.fusions.clear();
  for (const FusibleLayer& layer : kFusibleLayers) {
    Report::Fusion fusion = FusionOf(layer, source.graph, exported.graph);
    if (!fusion.nodes.empty() || (fusion.source_calls > 0 && !calls_functions))
      report.fusions.push_back(std::move(fusion));
  }
}

}  // namespace ferry
