#include <cmath>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// As [batch, head, position, size].
Tensor ByHead(Call& c, const Tensor& x, std::string_view attribute) {
  if (x.rank() == 4) return x;
  const int64_t heads = c.IntAttribute(attribute);
  if (x.rank() != 3 || heads <= 0 || heads > x.dim(2) ||
      x.dim(2) % heads != 0) {
    return c.Fail(attribute, "=", heads, " does not fit ", x);
  }
  return SwapAxes(c, x.Reshaped({x.dim(0), x.dim(1), heads, x.dim(2) / heads}),
                  1, 2);
}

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
    const Tensor x = ByHead(c, c.input(current), "kv_num_heads");
    return c.input(past).present() ? Concat(c, {c.input(past), x}, 2) : x;
  };
  const Tensor q = Widen(c, ByHead(c, c.input(0), "q_num_heads")),
               keys = with_past(1, 4), values = with_past(2, 5);
  const Tensor k = Cast(c, keys, q.dtype), v = Cast(c, values, q.dtype);
  if (k.dim(0) != q.dim(0) || k.dim(3) != q.dim(3) ||
      (k.dim(1) == 0 ? q.dim(1) : q.dim(1) % k.dim(1)) != 0 ||
      Part(v.shape, 0, 3) != Part(k.shape, 0, 3)) {
    return c.Fail("the queries ", q, ", keys ", k, " and values ", v,
                  " do not fit together");
  }
  const Dims rows = Part(q.shape, 0, 3);
  const Tensor bias = ScoreBias(c, q.dtype, k.dim(2));
  Tensor out = c.New(q.dtype, Joined(rows, {v.dim(3)}));
  c.Launch(kernels::Attention{
      .rows = {out.numel() == 0 ? 0 : q.Volume(0, 3), k.dim(2), 1},
      .queries = q.dim(2),
      .heads_per_key = k.dim(1) == 0 ? 1 : q.dim(1) / k.dim(1),
      .key_size = q.dim(3),
      .value_size = v.dim(3),
      .scale = c.FloatAttribute("scale", 1 / std::sqrt(q.dim(3))),
      .softcap = c.FloatAttribute("softcap"),
      .causal = c.Flag("is_causal"),
      .past = c.input(4).present() ? c.input(4).dim(2) : 0,
      .q = c.View(q),
      .k = c.View(k),
      .v = c.View(v),
      .out = c.View(out),
      .mask = c.View(bias),
      .mask_layout = MakeLayout<1>(
          c, rows,
          {BroadcastStrides(c, bias.shape, Joined(rows, {k.dim(2)}))})});
  if (c.input(0).rank() == 3)
    out = SwapAxes(c, out, 1, 2)
              .Reshaped({out.dim(0), out.dim(2), out.dim(1) * out.dim(3)});
  return {Cast(c, out, c.input(0).dtype), keys, values};
}

// The kernel never holds the scores, so it cannot output them.
bool WantsScores(const Node& node) { return node.has_output(3); }

constexpr Operator kAttentionOperators[] = {
    {"Attention", RunAttention, Placement::kDevice, WantsScores}};

}  // namespace

Operators AttentionOperators() { return kAttentionOperators; }

}  // namespace ferry::runtime
