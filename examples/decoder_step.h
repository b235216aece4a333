#ifndef FERRY_EXAMPLES_DECODER_STEP_H_
#define FERRY_EXAMPLES_DECODER_STEP_H_

// One step of causal self-attention with a key/value cache.

#include "ferry/ferry.h"

namespace ferry::examples {

// Each is [batch, heads, length, head width].
struct Cache {
  void Fields(auto&& field) { field("keys", keys), field("values", values); }

  Tensor keys, values;
};

struct DecoderStep : nn::Module {
  static constexpr int64_t kHeads = 2, kHeadWidth = 4,
                           kWidth = kHeads * kHeadWidth;

  nn::Child<nn::Linear> qkv = Add("qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Child<nn::Linear> out = Add("out", nn::Linear(kWidth, kWidth));

  std::pair<Tensor, Cache> forward(const Tensor& x, const Cache& past) const {
    const SymInt batch = x.size(0), length = x.size(1);
    const Tensors parts = qkv(x)
                              .view({batch, length, 3, kHeads, kHeadWidth})
                              .permute({2, 0, 3, 1, 4})
                              .unbind();
    const Cache present = {Cat({past.keys, parts[1]}, 2),
                           Cat({past.values, parts[2]}, 2)};
    // A single new token may see every key, so it needs no mask, though the
    // mask would be right for it too.
    Tensor mask;
    if ((length > 1).Or(true)) {
      mask = Arange(present.keys.size(2)) <=
             (Arange(length) + past.keys.size(2)).unsqueeze(1);
    }
    const Tensor mixed =
        Attention(parts[0], present.keys, present.values, mask);
    return {out(mixed.transpose(1, 2).flatten(2)), present};
  }
};

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_DECODER_STEP_H_
