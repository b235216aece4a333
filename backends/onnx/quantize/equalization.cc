#include "ferry/backends/onnx/quantize/equalization.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/evaluate.h"

namespace ferry::quantize {
namespace {

// Values that must be scaled alike, and the convolutions around them.
struct ChannelSet {
  int64_t channels() const { return values[0]->shape()[1].offset(); }

  std::vector<const Value*> values;
  std::vector<const LayerUse*> makers, readers;
  int uses_seen = 0;
};

// Whether scaling a channel of its operands scales that of its result.
bool PassesScale(const Node& node) {
  constexpr OpName kUnary[] = {"aten::relu", "ferry::avg_pool",
                               "ferry::leaky_relu", "ferry::max_pool"};
  return node.op.IsAnyOf(kUnary) ||
         (node.Is("ferry::add") &&
          node.input(0)->shape() == node.input(1)->shape());
}

std::vector<ChannelSet> FindChannelSets(const Network& network) {
  absl::flat_hash_map<const Node*, const LayerUse*> by_first, by_last;
  for (const Layer& layer : network.layers()) {
    const LayerUse& use = layer.uses[0];
    if (layer.IsOnly(LayerUse::Kind::kConvolution) &&
        use.input()->dtype() == DType::kF32)
      by_first[use.node] = by_last[use.last] = &use;
  }
  std::vector<ChannelSet> sets;
  absl::flat_hash_map<const Value*, size_t> set_of;
  const auto merge = [&](size_t to, size_t from) {
    const ChannelSet other = std::exchange(sets[from], {});
    for (const Value* value : other.values) set_of[value] = to;
    std::ranges::copy(other.values, std::back_inserter(sets[to].values));
    std::ranges::copy(other.makers, std::back_inserter(sets[to].makers));
    std::ranges::copy(other.readers, std::back_inserter(sets[to].readers));
    sets[to].uses_seen += other.uses_seen;
  };
  for (const auto& node : network.program().graph.nodes) {
    if (by_first.contains(node.get()) && set_of.contains(node->input())) {
      ChannelSet& set = sets[set_of[node->input()]];
      set.readers.push_back(by_first[node.get()]);
      ++set.uses_seen;
    }
    if (by_last.contains(node.get())) {
      set_of[node->output()] = sets.size();
      sets.push_back({{node->output()}, {by_last[node.get()]}});
      continue;
    }
    bool passes = PassesScale(*node);
    node->ForEachOperand([&](const Value* x) { passes &= set_of.contains(x); });
    if (!passes) continue;
    const size_t own = set_of[node->input()];
    node->ForEachOperand([&](const Value* x) {
      if (set_of[x] != own) merge(own, set_of[x]);
      ++sets[own].uses_seen;
    });
    set_of[node->output()] = own;
    sets[own].values.push_back(node->output());
  }
  // Any other reader would see the scaled channels.
  std::erase_if(sets, [&](const ChannelSet& set) {
    int uses = 0;
    for (const Value* value : set.values) uses += network.CountUses(value);
    return set.readers.empty() || uses != set.uses_seen;
  });
  return sets;
}

void WidenPeaks(const HostTensor& value, std::vector<float>& peaks) {
  const HostTensor x = value.Copy();
  const int64_t channels = x.shape()[1];
  peaks.resize(channels);
  if (x.numel() == 0) return;
  const HostTensor planes =
      x.Reshape({x.shape()[0] * channels, x.numel() / x.shape()[0] / channels});
  for (int64_t i = 0; i < planes.shape()[0]; ++i) {
    float& peak = peaks[i % channels];
    for (const float element : RowOf(planes, i))
      peak = std::max(peak, std::fabs(element));
  }
}

// Factors for the axes of an operand, which start with one for each channel.
struct Scaling {
  size_t operand;
  HostTensor factors;
};

void AddScalings(
    const ChannelSet& set, const Smoothing& smoothing,
    absl::flat_hash_map<const Node*, std::vector<Scaling>>& scalings) {
  std::vector<float> factors(smoothing.size());
  const auto add = [&](const Node* node, size_t operand,
                       const HostTensor& leading) {
    if (node->input(operand) == nullptr) return;
    Dims shape = leading.shape();
    shape.resize(node->input(operand)->rank(), 1);
    scalings[node].push_back({operand, leading.Reshape(shape)});
  };
  std::ranges::transform(smoothing, factors.begin(), InputFactor);
  for (const LayerUse* use : set.makers) {
    // A convolution and a batch norm both have their weight and bias here.
    for (const size_t operand : {1, 2})
      add(use->last, operand, VectorOf(factors));
  }
  std::ranges::transform(smoothing, factors.begin(), WeightFactor);
  for (const LayerUse* use : set.readers) {
    const int64_t groups = *use->node->arg(6).AsInt(),
                  rows = use->node->input(1)->shape()[0].offset(),
                  width = set.channels() / groups;
    add(use->node, 1,
        VectorOf(factors)
            .Reshape({groups, 1, width})
            .Expand({groups, rows / groups, width})
            .Reshape({rows, width}));
  }
}

}  // namespace

absl::StatusOr<Equalization> ChooseEqualization(
    const Network& network, const std::vector<Batch>& batches) {
  // Less than all the way, since other inputs have other peaks.
  constexpr double kStrength = 0.8, kLeastShare = 1.0 / 32;
  constexpr size_t kMostBatches = 16;
  const std::vector<ChannelSet> sets = FindChannelSets(network);
  absl::flat_hash_map<const Value*, std::vector<float>> peaks;
  for (const ChannelSet& set : sets) {
    // What a ReLU cuts off needs no levels.
    for (const Value* value : set.values) {
      const Node* user = network.OnlyUser(value);
      if (user == nullptr || !user->Is("aten::relu")) peaks[value];
    }
  }
  const auto watch = [&](const Node& node, auto, auto results) {
    const auto own = peaks.find(results.empty() ? nullptr : node.output());
    if (own != peaks.end()) WidenPeaks(*results[0].value.tensor(), own->second);
  };
  const Program& program = network.program();
  for (size_t i = 0; i < batches.size() && !sets.empty();
       i += (batches.size() - 1) / kMostBatches + 1) {
    FERRY_RETURN_IF_ERROR(
        eval::Evaluate(program, batches[i].Load(program), {.observer = watch})
            .status());
  }
  Equalization equalization;
  for (const ChannelSet& set : sets) {
    std::vector<double> shares(set.channels(), kLeastShare);
    for (const Value* value : set.values) {
      const std::vector<float>& own = peaks[value];
      const double largest = own.empty() ? 0 : std::ranges::max(own);
      for (size_t c = 0; c < own.size() && std::isnormal(largest); ++c)
        shares[c] = std::max(shares[c], own[c] / largest);
    }
    // Powers of two change no bit of the float model's results.
    Smoothing& smoothing = equalization.emplace_back();
    for (const double share : shares) {
      smoothing.push_back(
          ExponentNear(std::exp2(std::round(std::log2(share) * kStrength))));
    }
  }
  return equalization;
}

absl::StatusOr<std::unique_ptr<Network>> Equalize(
    std::unique_ptr<Network> network, const Equalization& equalization) {
  if (equalization.empty()) return network;
  const std::vector<ChannelSet> sets = FindChannelSets(*network);
  if (!std::ranges::equal(sets, equalization, {}, &ChannelSet::channels,
                          std::ranges::ssize))
    return Invalid("the equalization is for other convolutions");
  absl::flat_hash_map<const Node*, std::vector<Scaling>> scalings;
  for (size_t i = 0; i < sets.size(); ++i)
    AddScalings(sets[i], equalization[i], scalings);
  Program program = network->TakeProgram();
  Block& graph = program.graph;
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    for (const auto& [operand, factors] : scalings[node.get()]) {
      Value* old = node->input(operand);
      node->args[operand] =
          graph
              .Append("aten::mul", {old, graph.AppendConstant(factors)},
                      {old->type}, node->location)
              ->output();
    }
    graph.nodes.push_back(std::move(node));
  }
  return Network::Of(std::move(program));
}

}  // namespace ferry::quantize
