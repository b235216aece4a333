#ifndef FERRY_CORE_MODELS_FEED_FORWARD_H_
#define FERRY_CORE_MODELS_FEED_FORWARD_H_

#include <vector>

#include "ferry/core/models/architecture.h"
#include "ferry/core/models/weights.h"

namespace ferry::models {

// One network, or a mixture of experts.
class FeedForward : public nn::Module {
 public:
  // The specs must outlive this.
  FeedForward(const Scope& scope, const FeedForwardSpec& spec,
              const StackSpec& stack);
  Tensor forward(const Tensor& x) const;

 private:
  struct Network {
    nn::Child<Projection> gate, up, down;
  };

  Network ReadNetwork(const Scope& scope, const StackSpec& stack) const;
  void ReadPackedExperts(const Scope& experts);
  Tensor Apply(const Network& network, const Tensor& x) const;
  // `tokens` is [count, width].
  Tensor Mix(const Tensor& tokens) const;

  const FeedForwardSpec& spec_;
  int64_t width_;
  nn::Child<Projection> router_;
  std::vector<Network> networks_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_FEED_FORWARD_H_
