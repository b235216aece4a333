// Scaled dot-product attention.

#include <optional>
#include <utility>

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
  Val query = c.self(), key = c.tensor("key"), value = c.tensor("value");
  const DType dtype = query.dtype();
  for (const Val& x : {key, value}) {
    if (grouped && x.size(-3) != query.size(-3))
      b.Require(Eq(Mod(query.size(-3), x.size(-3)), 0),
                "the key heads do not divide the query heads");
  }
  std::optional<int64_t> groups =
      grouped ? FloorDiv(query.size(-3), key.size(-3)).AsInt() : 1;
  if (!groups || (grouped && (key.rank() < 3 || value.rank() < 3 ||
                              key.size(-3) != value.size(-3)))) {
    key = ForEachQueryHead(key, query);
    value = ForEachQueryHead(value, query);
    groups = 1;
  }
  Arg scale = c.arg("scale");
  if (!scale.is_none()) {
    if (!scale.AsDouble()) query = query * b.Tensor(scale, dtype);
    scale = scale.AsDouble().value_or(1);
  }
  Val mask = c.tensor("attn_mask");
  bool causal = c.flag("is_causal");
  if (mask) {
    if (mask.dtype() == DType::kBool) mask = Where(mask, 0.0, -kInfinity);
    mask = mask.To(dtype).Call("atleast_2d");
    if (std::exchange(causal, false))
      mask = mask + b.Full({query.size(-2), key.size(-2)}, -kInfinity, dtype)
                        .Call("triu", {1});
  }
  const auto attend = [&](const Val& values) {
    return query.Call("ferry::attention",
                      {key, values, mask, causal, scale, *groups});
  };
  Val output;
  if (c.real("dropout_p") == 0) {
    output = attend(value);
  } else {
    // Attending to an identity matrix gives the weights.
    const Val identity =
        b.Call("eye", {key.size(-2)})
            .To(dtype)
            .Expand(WithSize(value.shape(), value.rank() - 1, key.size(-2)));
    output =
        MatMul(attend(identity).Call("dropout", {c.arg("dropout_p"), true}),
               *groups == 1 ? value : ForEachQueryHead(value, query));
  }
  // A query that may see no key gives zeros, where softmax gives NaN.
  return mask ? Where((~Equal(mask, -kInfinity)).Any({-1}, true), output, 0)
              : output;
}

constexpr OpDef kOps[] = {
    Composite(
        "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
        "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, "
        "float? scale=None, bool enable_gqa=False)",
        "f32[1,2,2], f32[1,3,2], f32[1,3,1], bool[2,3]{1,0,1,0,0,0}; "
        "f32[1,4,2,2], f32[1,2,3,2], f32[1,2,3,2], None, 0.0, True, "
        "enable_gqa=True; "
        "f32[2,2], f32[2,2], f32[2,2], f32[2,2], scale=0.3; "
        "f32[2,2,3,2], f32[2,2,4,2], f32[2,2,4,3], "
        "bool[2,1,1,4]{1,0,1,1,0,0,0,0}; "
        "f16[1,2,2,4], f16[1,2,3,4], f16[1,2,3,4], f16[2,3]; f64[2,1,2,2], "
        "f64[1,2,3,2], f64[3,2]; "
        "f32[1,2,2,2], f32[1,1,2,2], f32[1,1,2,2], None, 1.0, enable_gqa=True",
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
