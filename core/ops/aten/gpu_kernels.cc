// Operators that PyTorch implements only on accelerators, and which a program
// captured on one may call: fused attention, and a few norms. Results that
// serve only the backward pass are left out.

#include <optional>
#include <vector>

#include "ferry/core/ops/aten/attention.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Which keys a query sees: those from `before` places before its own place to
// `after` places after it. Without a bound, all on that side.
struct KeyWindow {
  std::optional<int64_t> before, after;
  // Whether the last query is at the place of the last key. Otherwise the first
  // is at that of the first.
  bool ends_align = false;
};

// One call, in the layout [batch, head, position, size].
struct FusedAttention {
  Val query, key, value, bias;
  KeyWindow window;
  // If several sequences are packed along the positions: where each starts, and
  // then where the last ends.
  Val query_bounds, key_bounds;
};

// The sequence that each position is in, and its place counted from the start
// or the end of that sequence.
struct TokenPlaces {
  Val sequence, place;
};

TokenPlaces PlacesOf(const Val& x, const Val& bounds, bool from_end) {
  const Val positions = x.builder().Iota(x.size(-2));
  if (!bounds) return {{}, from_end ? positions - x.size(-2) : positions};
  const Val all = bounds.To(DType::kI64);
  const Val sequence =
      (positions.Unsqueeze(1) >= all.Slice(0, 1, -1)).To(DType::kI64).Sum({1});
  return {sequence,
          positions - all.Take(0, from_end ? sequence + 1 : sequence)};
}

// [query, key], or absent if every query sees every key.
Val VisibleKeys(const FusedAttention& a) {
  const auto& [before, after, ends_align] = a.window;
  if (!before && !after && !a.query_bounds) return {};
  const TokenPlaces queries = PlacesOf(a.query, a.query_bounds, ends_align),
                    keys = PlacesOf(a.key, a.key_bounds, ends_align);
  const Val ahead = keys.place - queries.place.Unsqueeze(1);
  Val visible;
  const auto also = [&](const Val& more) {
    visible = visible ? visible & more : more;
  };
  if (a.query_bounds) also(Equal(queries.sequence.Unsqueeze(1), keys.sequence));
  if (before) also(ahead >= -*before);
  if (after) also(ahead <= *after);
  return visible;
}

Val Attend(const Call& c, const FusedAttention& a) {
  Builder& b = c.builder();
  if (!c.Check(!a.query_bounds == !a.key_bounds,
               "packed sequences need the bounds of both queries and keys"))
    return b.Placeholder();
  for (const char* name :
       {"seqused_k", "seqlen_k", "alibi_slopes", "block_table"}) {
    if (c.has(name)) return b.Unsupported(name);
  }
  // Runtimes have a faster kernel for this window.
  const bool is_causal =
      a.window.after == 0 && !a.window.before && !a.query_bounds &&
      (!a.window.ends_align || b.Knows(Eq(a.query.size(-2), a.key.size(-2))));
  Val mask = is_causal ? Val() : VisibleKeys(a);
  if (a.bias) mask = mask ? Where(mask, a.bias, -kInfinity) : a.bias;
  return b.Result(
      b.Apply("scaled_dot_product_attention",
              {{a.query, a.key, a.value, mask, c.real("dropout_p"), is_causal}},
              {{{"scale", c.arg("scale")}, {"enable_gqa", true}}}));
}

// Of each query's scores. FlashAttention gives infinity if it sees no key.
Val LogSumOfExps(const Call& c, const FusedAttention& a) {
  const Val query = a.query.Widened();
  Val scores = ScaledScores(query, ForEachQueryHead(a.key.Widened(), query),
                            c.arg("scale"));
  if (const Val visible = VisibleKeys(a))
    scores = Where(visible, scores, -kInfinity);
  const Val sums = scores.Call("logsumexp", {Dims{-1}});
  return Where(Equal(sums, -kInfinity), kInfinity, sums).To(DType::kF32);
}

FusedAttention ByHeads(const Call& c, bool ends_align) {
  FusedAttention a = {c.self(), c.tensor("key"), c.tensor("value"),
                      c.tensor("attn_bias")};
  if (c.flag("is_causal")) a.window = {.after = 0, .ends_align = ends_align};
  return a;
}

// Operands are [batch, position, head, size], without the batch if packed.
FusedAttention ByPositions(const Call& c) {
  const auto by_head = [&](const char* name) {
    return c.tensor(name).Transpose(-2, -3);
  };
  return {by_head("query"), by_head("key"), by_head("value"), c.tensor("bias")};
}

// Each kernel chooses the strides of its result.
Val PositionsFirst(const Val& output) {
  return output.Transpose(-2, -3).Call("ferry::copy", {"unknown"});
}

// `results`, then None up to `count` of them.
Arg WithoutTheRest(std::vector<Arg> results, size_t count) {
  results.resize(count);
  return results;
}

// A negative bound is none.
Arg FlashForward(const Call& c, const Val& query_bounds, const Val& key_bounds,
                 int64_t before, int64_t after, size_t count) {
  FusedAttention a = ByPositions(c);
  a.query_bounds = query_bounds;
  a.key_bounds = key_bounds;
  a.window.ends_align = true;
  if (c.flag("is_causal")) after = 0;
  if (before >= 0) a.window.before = before;
  if (after >= 0) a.window.after = after;
  // The kernel treats a bound as long as the keys as none, and the reverse,
  // which only queries before the first key would notice.
  if (after != 0 && (before >= 0 || after > 0) && !query_bounds) {
    c.builder().Require(
        Le(a.query.size(-2), a.key.size(-2)),
        "a window that looks ahead needs as many keys as queries");
  }
  return WithoutTheRest({PositionsFirst(Attend(c, a)), LogSumOfExps(c, a)},
                        count);
}

Arg EfficientForward(const Call& c) {
  FusedAttention a = ByPositions(c);
  a.query_bounds = c.tensor("cu_seqlens_q");
  a.key_bounds = c.tensor("cu_seqlens_k");
  const int64_t kind = c.integer("custom_mask_type"),
                width = c.integer("window_size");
  c.Check(kind >= 0 && kind <= 2, "the mask type must be 0, 1 or 2");
  if (a.bias && a.query_bounds)
    c.builder().Unsupported("a bias for packed sequences");
  if (kind != 0) a.window = {.after = 0, .ends_align = kind == 2};
  if (width > 0) a.window.before = width - 1;
  return WithoutTheRest({PositionsFirst(Attend(c, a))}, 6);
}

Arg StartAligned(const Call& c, size_t count) {
  return WithoutTheRest({Attend(c, ByHeads(c, /*ends_align=*/false))}, count);
}

Arg VendorBatchNorm(const Call& c, size_t count) {
  return WithoutTheRest(
      {c.self().Call(
          "batch_norm",
          {c.arg("weight"), c.arg("bias"), c.arg("running_mean"),
           c.arg("running_var"), c.arg("training"),
           c.arg("exponential_average_factor"), c.arg("epsilon"), false})},
      count);
}

constexpr OpDef kGpuKernelOps[] = {
    // Unlike the other kernels, this one aligns a causal mask at the ends.
    Composite("_scaled_dot_product_flash_attention(Tensor query, Tensor key, "
              "Tensor value, float dropout_p=0.0, bool is_causal=False, "
              "bool return_debug_mask=False, *, float? scale=None)",
              "f32[1,2,2,2], f32[1,1,3,2], f32[1,1,3,2], 0.0, True; "
              "f32[1,1,3,2], f32[1,1,2,2], f32[1,1,2,2], 0.0, True; "
              "f32[2,1,3,2], f32[2,1,3,2], f32[2,1,3,2], scale=0.3",
              [](const Call& c) {
                const FusedAttention a = ByHeads(c, /*ends_align=*/true);
                return WithoutTheRest({Attend(c, a), LogSumOfExps(c, a)}, 9);
              }),
    Composite("_scaled_dot_product_efficient_attention(Tensor query, "
              "Tensor key, Tensor value, Tensor? attn_bias, "
              "bool compute_log_sumexp, float dropout_p=0.0, "
              "bool is_causal=False, *, float? scale=None)",
              "f32[1,2,2,2], f32[1,2,3,2], f32[1,2,3,1], f32[1,2,2,3], False, "
              "0.0, True",
              [](const Call& c) { return StartAligned(c, 4); }),
    Composite(
        "_scaled_dot_product_cudnn_attention(Tensor query, Tensor key, "
        "Tensor value, Tensor? attn_bias, bool compute_log_sumexp, "
        "float dropout_p=0.0, bool is_causal=False, "
        "bool return_debug_mask=False, *, float? scale=None)",
        "f32[1,2,2,2], f32[1,1,3,2], f32[1,1,3,2], None, False, 0.0, True",
        [](const Call& c) { return StartAligned(c, 9); }),
    Composite("_scaled_dot_product_fused_attention_overrideable(Tensor query, "
              "Tensor key, Tensor value, Tensor? attn_bias=None, "
              "float dropout_p=0.0, bool is_causal=False, "
              "bool return_debug_mask=False, *, float? scale=None)",
              "f32[1,1,2,2], f32[1,1,3,2], f32[1,1,3,2], f32[2,3], scale=2.0",
              [](const Call& c) { return StartAligned(c, 9); }),
    Composite(
        "_flash_attention_forward(Tensor query, Tensor key, Tensor value, "
        "Tensor? cum_seq_q, Tensor? cum_seq_k, int max_q, int max_k, "
        "float dropout_p, bool is_causal, bool return_debug_mask, *, "
        "float? scale=None, int? window_size_left=None, "
        "int? window_size_right=None, Tensor? seqused_k=None, "
        "Tensor? alibi_slopes=None, Tensor? block_table=None, "
        "int? num_splits=None)",
        "f32[1,4,2,2], f32[1,5,1,2], f32[1,5,1,2], None, None, 4, 5, "
        "0.0, False, False, window_size_left=1, window_size_right=1; "
        "f32[4,1,2], f32[5,1,2], f32[5,1,2], i32[3]{0,1,4}, "
        "i32[3]{0,2,5}, 3, 3, 0.0, True, False",
        [](const Call& c) {
          return FlashForward(c, c.tensor("cum_seq_q"), c.tensor("cum_seq_k"),
                              c.integer("window_size_left", -1),
                              c.integer("window_size_right", -1), 5);
        }),
    Composite(
        "torch_attn::_varlen_attn(Tensor query, Tensor key, Tensor value, "
        "Tensor cu_seq_q, Tensor? cu_seq_k, int max_q, int max_k, "
        "bool is_causal=False, float? scale=None, int[]? window_size=None, "
        "bool enable_gqa=False, Tensor? seqused_k=None, "
        "Tensor? block_table=None, int? num_splits=None)",
        "f32[5,2,2], f32[5,2,2], f32[5,2,2], i32[4]{0,1,1,5}, "
        "i32[4]{0,1,1,5}, 4, 4, False, None, [1,0]",
        [](const Call& c) {
          const Dims window =
              c.has("window_size") ? c.ints("window_size", 2) : Dims{-1, -1};
          return FlashForward(c, c.tensor("cu_seq_q"), c.tensor("cu_seq_k"),
                              window[0], window[1], 3);
        }),
    Composite("_efficient_attention_forward(Tensor query, Tensor key, "
              "Tensor value, Tensor? bias, Tensor? cu_seqlens_q, "
              "Tensor? cu_seqlens_k, int? max_seqlen_q, int? max_seqlen_k, "
              "float dropout_p, int custom_mask_type, "
              "bool compute_log_sumexp=False, *, float? scale=None, "
              "Tensor? seqlen_k=None, int? window_size=None)",
              "f32[1,3,2,2], f32[1,4,2,2], f32[1,4,2,2], f32[1,2,3,4], None, "
              "None, None, None, 0.0, 2, window_size=2; "
              "f32[1,4,1,2], f32[1,5,1,2], f32[1,5,1,2], None, i32[3]{0,1,4}, "
              "i32[3]{0,2,5}, 3, 3, 0.0, 1",
              EfficientForward),

    Composite("cudnn_batch_norm(Tensor input, Tensor weight, Tensor? bias, "
              "Tensor? running_mean, Tensor? running_var, bool training, "
              "float exponential_average_factor, float epsilon)",
              "f32[3,2], f32[2], f32[2], f32[2], f32[2]{1,2}, False, 0.1, 1e-3",
              [](const Call& c) { return VendorBatchNorm(c, 4); }),
    Composite("miopen_batch_norm(Tensor input, Tensor weight, Tensor? bias, "
              "Tensor? running_mean, Tensor? running_var, bool training, "
              "float exponential_average_factor, float epsilon)",
              "f32[3,2], f32[2], None, None, None, True, 0.1, 1e-3",
              [](const Call& c) { return VendorBatchNorm(c, 3); }),
    Composite("_fused_rms_norm(Tensor input, int[] normalized_shape, "
              "Tensor? weight, float? eps)",
              "f32[2,3], [3], f32[3], None",
              [](const Call& c) {
                return Tuple(
                    {c.self().Call("rms_norm", {c.arg("normalized_shape"),
                                                c.arg("weight"), c.arg("eps")}),
                     {}});
              }),
};

}  // namespace

std::span<const OpDef> GpuKernelOps() { return kGpuKernelOps; }

}  // namespace ferry::ops
