#include <cmath>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/attend.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// What attn_mask and nonpad_kv_seqlen add to the scores, with a full last axis.
Tensor ScoreBias(Call& c, DType dtype, int64_t keys) {
  if (!c.ok()) return {};
  const Tensor zero = Scalar(dtype, 0), never = Scalar(dtype, -INFINITY);
  Tensor bias = c.input(3);
  bias = bias.dtype == DType::kBool ? Where(c, bias, zero, never)
                                    : Cast(c, bias, dtype);
  if (bias.present()) {
    if (bias.dim(-1) > keys)
      return c.Fail("the mask ", bias, " is longer than the ", keys, " keys");
    const Dims full = Joined(Part(bias.shape, 0, bias.rank() - 1), {keys});
    // Opset 24 masks out the keys that a short mask does not reach.
    bias = c.node().version < 24 || bias.rank() == 0
               ? Expand(c, bias, full)
               : Embed(c, bias, Dims(full.size(), 0), full, never);
  }
  const Tensor& lengths = c.input(6);
  if (!lengths.present()) return bias;
  const Tensor real = Zip(c, BinaryOp::kLess, Iota(c, keys),
                          lengths.Reshaped({lengths.numel(), 1, 1, 1}));
  return Where(c, real, bias.present() ? bias : zero, never);
}

Values RunAttention(Call& c) {
  const auto with_past = [&](int current, int past) {
    const Tensor x =
        SplitHeads(c, c.input(current), c.IntAttribute("kv_num_heads"));
    return c.input(past).present() ? Concat(c, {c.input(past), x}, 2) : x;
  };
  const Tensor q = Widen(
                   c, SplitHeads(c, c.input(0), c.IntAttribute("q_num_heads"))),
               keys = with_past(1, 4), values = with_past(2, 5);
  Tensor out =
      Attend(c, q, keys, values,
             {.scale = c.FloatAttribute("scale", 1 / std::sqrt(q.dim(3))),
              .softcap = c.FloatAttribute("softcap"),
              .causal = c.Flag("is_causal"),
              .past = c.input(4).present() ? c.input(4).dim(2) : 0,
              .bias = ScoreBias(c, q.dtype, keys.dim(2))});
  if (c.input(0).rank() == 3) out = JoinHeads(c, out);
  return {Cast(c, out, c.input(0).dtype), keys, values};
}

// The kernel never holds the scores, so it cannot output them.
bool WantsScores(const Node& node) { return node.has_output(3); }

constexpr Operator kAttentionOperators[] = {
    {"Attention", RunAttention, Placement::kDevice, Trait::kNone, WantsScores}};

}  // namespace

Operators AttentionOperators() { return kAttentionOperators; }

}  // namespace ferry::runtime
