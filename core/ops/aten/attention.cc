// Scaled dot-product attention.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Each key head serves a run of adjacent query heads.
Val ForEachQueryHead(const Val& x, const Val& query) {
  if (x.size(-3) == query.size(-3)) return x;
  return x.Call("repeat_interleave",
                {FloorDiv(query.size(-3), x.size(-3)), -3});
}

Val Attention(const Call& c, bool grouped) {
  Builder& b = c.builder();
  const Val query = c.self();
  Val key = c.tensor("key"), value = c.tensor("value");
  if (grouped) {
    key = ForEachQueryHead(key, query);
    value = ForEachQueryHead(value, query);
  }
  const DType dtype = query.dtype();
  const Val scale = c.has("scale")
                        ? b.Tensor(c.arg("scale"), DType::kF64)
                        : b.Tensor(query.size(-1), DType::kF64).Call("rsqrt");
  // Unscaled products can overflow f16, so that type scales first.
  const Val keys = key.Transpose(-2, -1);
  Val scores = dtype == DType::kF16 ? MatMul(query * scale.To(dtype), keys)
                                    : MatMul(query, keys) * scale.To(dtype);

  Val mask = c.tensor("attn_mask");
  if (mask && mask.dtype() == DType::kBool) mask = Where(mask, 0.0, -kInfinity);
  if (c.flag("is_causal")) {
    const Val future = b.Full({query.size(-2), key.size(-2)}, -kInfinity, dtype)
                           .Call("triu", {1});
    mask = mask ? mask + future : future;
  }
  if (mask) scores = scores + mask.To(dtype);
  const Val weights =
      scores.Call("softmax", {-1}).Call("dropout", {c.arg("dropout_p"), true});
  const Val output = MatMul(weights, value);
  if (!c.has("attn_mask")) return output;
  // A query that may see no key gives zeros, where softmax gives NaN.
  return Where((~Equal(mask, -kInfinity)).Any({-1}, true), output, 0);
}

constexpr OpDef kOps[] = {
    Composite(
        "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
        "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, "
        "float? scale=None, bool enable_gqa=False)",
        "f32[1,2,2], f32[1,3,2], f32[1,3,1], bool[2,3]{1,0,1,0,0,0}; "
        "f32[1,4,2,2], f32[1,2,3,2], f32[1,2,3,2], None, 0.0, True, "
        "enable_gqa=True; "
        "f32[2,2], f32[2,2], f32[2,2], f32[2,2], scale=0.3",
        [](const Call& c) { return Attention(c, c.flag("enable_gqa")); }),
    // Its second result serves only the backward pass.
    Composite(
        "_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, "
        "Tensor value, "
        "float dropout_p=0.0, bool is_causal=False, *, Tensor? attn_mask=None, "
        "float? scale=None)",
        "f32[1,1,2,2], f32[1,1,3,2], f32[1,1,3,2]",
        [](const Call& c) { return Tuple({Attention(c, true), {}}); }),
};

}  // namespace

std::span<const OpDef> AttentionOps() { return kOps; }

}  // namespace ferry::ops
