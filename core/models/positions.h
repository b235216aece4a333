#ifndef FERRY_CORE_MODELS_POSITIONS_H_
#define FERRY_CORE_MODELS_POSITIONS_H_

// What attention knows of where tokens are: which it may see, and how they
// turn.

#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "ferry/core/models/architecture.h"

namespace ferry::models {

// Computes each mask and rotation of one run of a stack once.
class Positions {
 public:
  struct Tokens {
    SymInt length;
    std::optional<SymInt>
        past;  // How many more a cache holds, if there is one.
    // [batch, past + length], with 0 for padding. Undefined if there is none.
    Tensor mask;
    Tensor ids;  // [batch or 1, length]: the position of each new token.
  };

  // `bias_table` is the weight of the stack's relative bias, if it has one.
  Positions(const StackSpec& stack, Tokens tokens, Tensor bias_table)
      : stack_(stack),
        tokens_(std::move(tokens)),
        bias_table_(std::move(bias_table)) {}

  // What is added to the scores, which are [batch, heads, queries, keys].
  // Undefined if that is nothing.
  const Tensor& ScoreBias(int64_t window);
  const Rotation& RotationFor(const RotarySpec& spec);

 private:
  // Apart from whether a key comes later.
  Tensor Visible(int64_t window) const;
  // [queries, keys]: how far after the query each key is.
  Tensor Offsets() const;
  Tensor RelativeBias() const;

  const StackSpec& stack_;
  Tokens tokens_;
  Tensor bias_table_;
  std::map<int64_t, Tensor> biases_;
  std::list<std::pair<RotarySpec, Rotation>> rotations_;
};

// The bias that hides the padding of a [batch, keys] mask from every query.
Tensor PaddingBias(const Tensor& mask);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_POSITIONS_H_
