#include "ferry/core/models/feed_forward.h"

#include <algorithm>
#include <string>

namespace ferry::models {

FeedForward::FeedForward(const Scope& scope, const FeedForwardSpec& spec,
                         const StackSpec& stack)
    : spec_(spec), width_(stack.width) {
  if (spec.experts == 0) {
    networks_.push_back(ReadNetwork(scope, stack));
    return;
  }
  router_ = (scope / "gate").Linear(width_, spec.experts, false);
  if (scope.Has("experts.gate_up_proj")) {
    ReadPackedExperts(scope / "experts");
    return;
  }
  for (int64_t i = 0; i < spec.experts && scope.weights().ok(); ++i)
    networks_.push_back(
        ReadNetwork(scope / "experts" / std::to_string(i), stack));
}

FeedForward::Network FeedForward::ReadNetwork(const Scope& scope,
                                              const StackSpec& stack) const {
  const auto linear = [&](const std::string& name, int64_t in, int64_t out) {
    return (scope / name)
        .Linear(in, out, spec_.bias, stack.stores_inputs_first);
  };
  const bool is_packed = spec_.gate == spec_.up;
  return {spec_.gate.empty() || is_packed
              ? nn::Child<Projection>()
              : linear(spec_.gate, width_, spec_.width),
          linear(spec_.up, width_, (is_packed ? 2 : 1) * spec_.width),
          linear(spec_.down, spec_.width, width_)};
}

// As transformers 5 holds them: two tensors, with the experts on their first
// axis.
void FeedForward::ReadPackedExperts(const Scope& experts) {
  const int64_t inner = spec_.width;
  const HostTensor* first = experts.weights().TakeStored(
      (experts / "gate_up_proj").path(), {spec_.experts, 2 * inner, width_});
  const HostTensor* second = experts.weights().TakeStored(
      (experts / "down_proj").path(), {spec_.experts, width_, inner});
  for (int64_t i = 0;
       i < spec_.experts && first != nullptr && second != nullptr; ++i) {
    const auto linear = [&](const std::string& name, const HostTensor& all,
                            int64_t top, int64_t rows) {
      const Scope scope = experts / std::to_string(i) / name;
      return scope.Linear(Weights::Parameter(
          scope.path() + ".weight", all.Slice(0, i, 1)
                                        .Slice(1, top, rows)
                                        .Reshape({rows, all.shape()[2]})));
    };
    networks_.push_back({linear(spec_.gate, *first, 0, inner),
                         linear(spec_.up, *first, inner, inner),
                         linear(spec_.down, *second, 0, width_)});
  }
}

Tensor FeedForward::Apply(const Network& network, const Tensor& x) const {
  if (spec_.gate.empty()) return network.down(spec_.activation(network.up(x)));
  const Tensors parts =
      network.gate ? Tensors{network.gate(x), network.up(x)}
                   : network.up(x).split({spec_.width, spec_.width}, -1);
  return network.down(spec_.activation(parts[0]) * parts[1]);
}

// Each token has a slot for each expert that it chooses. An expert gets only
// the tokens whose slots name it, so one that nobody chooses reads no weight.
Tensor FeedForward::Mix(const Tensor& tokens) const {
  // The size of joined results is a sum with a term for each, and has a limit.
  constexpr size_t kJoinedAtOnce = 64;
  const int64_t slots_each = spec_.experts_per_token;
  const Tensors chosen = router_(tokens).softmax(-1).topk(slots_each);
  const Tensor shares =
      spec_.shares_sum_to_one ? chosen[0] / chosen[0].sum(-1, true) : chosen[0];
  const Tensor expert_of_slot = chosen[1].flatten();
  const Tensor token_of_slot =
      Arange(tokens.size(0)).unsqueeze(1).expand({-1, slots_each}).flatten();
  Tensor by_slot = Zeros({expert_of_slot.size(0), width_});
  for (size_t first = 0; first < networks_.size(); first += kJoinedAtOnce) {
    Tensors slots, results;
    for (size_t i = first;
         i < std::min(first + kJoinedAtOnce, networks_.size()); ++i) {
      slots.push_back((expert_of_slot == i).nonzero().flatten());
      results.push_back(Apply(
          networks_[i],
          tokens.index_select(0, token_of_slot.index_select(0, slots.back()))));
    }
    by_slot = by_slot.call("index_put", {Tensors{Cat(slots)}, Cat(results)});
  }
  return (by_slot.view({tokens.size(0), slots_each, width_}) *
          shares.unsqueeze(2))
      .sum(1);
}

Tensor FeedForward::forward(const Tensor& x) const {
  return router_ ? Mix(x.flatten(0, 1)).view_as(x) : Apply(networks_[0], x);
}

}  // namespace ferry::models
