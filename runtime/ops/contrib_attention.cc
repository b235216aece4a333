// The attention operators of com.microsoft. They fail on what ONNX Runtime's
// CPU kernels refuse, so that verification notices.

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/attend.h"
#include "ferry/runtime/ops/contrib.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

bool HasAnyInput(const Call& c, std::initializer_list<int> inputs) {
  return std::ranges::any_of(inputs,
                             [&](int i) { return c.input(i).present(); });
}

double ContribScale(const Call& c, const Tensor& queries) {
  const double scale = c.FloatAttribute("scale");
  return scale != 0 ? scale : 1 / std::sqrt(queries.dim(3));
}

// Only its first two axes broadcast.
Tensor CheckedBias(Call& c, const Tensor& bias, const Tensor& queries,
                   int64_t keys) {
  if (!bias.present() || (bias.rank() == 4 && bias.dim(2) == queries.dim(2) &&
                          bias.dim(3) == keys &&
                          (bias.dim(0) == 1 || bias.dim(0) == queries.dim(0)) &&
                          (bias.dim(1) == 1 || bias.dim(1) == queries.dim(1))))
    return bias;
  return c.Fail("the attention_bias ", bias, " does not fit the queries ",
                queries, " and ", keys, " keys");
}

// What a mask of lengths, or of 0 for each hidden key, adds to the scores.
Tensor PaddingScores(Call& c, const Tensor& mask, int64_t batch, int64_t keys) {
  Tensor hidden;
  if (mask.shape == Dims{batch}) {
    hidden = Zip(c, BinaryOp::kLess,
                 Cast(c, mask, DType::kI64).Reshaped({batch, 1, 1, 1}),
                 PositionsFrom(c, 1, keys));
  } else if (mask.rank() > 1 && mask.rank() < 4 && mask.dim(0) == batch &&
             mask.dim(-1) == keys) {
    hidden = Zip(c, BinaryOp::kLess, mask, Scalar(mask.dtype, 1))
                 .Reshaped({batch, 1, mask.Volume(1, mask.rank() - 1), keys});
  } else {
    return c.Unsupported("a mask such as ", mask, " is not supported");
  }
  return Where(c, hidden,
               Scalar(DType::kF32, c.FloatAttribute("mask_filter_value", -1e4)),
               Scalar(DType::kF32, 0));
}

// The part that Attention and MultiHeadAttention share.
Tensor AttendByHeads(Call& c, const Tensor& q, const Tensor& k, const Tensor& v,
                     const Tensor& mask, int64_t past) {
  if (k.dim(1) != q.dim(1))
    return c.Fail("the keys ", k, " must have as many heads as the queries ",
                  q);
  Tensor bias = Widen(c, CheckedBias(c, c.input(5), q, k.dim(2)));
  if (mask.present()) {
    const Tensor padding = PaddingScores(c, mask, q.dim(0), k.dim(2));
    bias = bias.present() ? Add(c, bias, padding) : padding;
  }
  const Tensor out = Attend(c, q, k, v,
                            {.scale = ContribScale(c, q),
                             .causal = c.Flag("unidirectional") && q.dim(2) > 1,
                             .past = past,
                             .bias = bias});
  return Cast(c, JoinHeads(c, out), c.input(0).dtype);
}

Values RunPackedAttention(Call& c) {
  if (HasAnyInput(c, {4, 6}) || c.node().has_output(1) || c.Flag("do_rotary"))
    return c.Unsupported("its cache and rotary embedding are not supported");
  const Tensor &x = c.input(0), &weights = c.input(1);
  if (x.rank() != 3 || weights.rank() != 2)
    return c.Fail("the weights ", weights, " do not fit ", x);
  Dims widths = c.attribute("qkv_hidden_sizes").ints;
  if (widths.empty()) widths.assign(3, weights.dim(1) / 3);
  if (widths.size() != 3) return c.Fail("qkv_hidden_sizes must have 3 sizes");
  Sequence parts =
      Split(c, WithBias(c, MatMul(c, x, weights), c.input(2)), 2, widths);
  for (Tensor& part : parts)
    part = SplitHeads(c, part, c.IntAttribute("num_heads"));
  return {AttendByHeads(c, parts[0], parts[1], parts[2], c.input(3), 0)};
}

Values RunMultiHeadAttention(Call& c) {
  if (!c.input(1).present() || !c.input(2).present() ||
      c.input(0).rank() != 3 || c.input(1).rank() > 4 ||
      HasAnyInput(c, {8, 9}) || c.node().has_output(3))
    return c.Unsupported(
        "packed operands, shared buffers and the output qk are not supported");
  Sequence parts = {c.input(0), c.input(1), c.input(2)}, biases(3);
  if (parts[1].rank() != parts[2].rank())
    return c.Fail("the keys ", parts[1], " do not fit the values ", parts[2]);
  if (parts[1].rank() == 4 && HasAnyInput(c, {3, 6, 7}))
    return c.Unsupported("keys with four axes take no bias and no past");
  if (c.input(3).present())
    biases = Split(c, c.input(3).Flat(), 0,
                   {parts[0].dim(2), parts[1].dim(2), parts[2].dim(2)});
  for (int i = 0; i < 3; ++i) {
    parts[i] = SplitHeads(c, WithBias(c, parts[i], biases[i]),
                          c.IntAttribute("num_heads"));
    if (i > 0 && c.input(5 + i).present())
      parts[i] = Concat(c, {c.input(5 + i), parts[i]}, 2);
  }
  return {AttendByHeads(c, parts[0], parts[1], parts[2], c.input(4),
                        c.input(6).present() ? c.input(6).dim(2) : 0),
          parts[1], parts[2]};
}

// The queries, keys and values of GroupQueryAttention, by head.
Sequence GroupedOperands(Call& c) {
  const int64_t heads = c.IntAttribute("num_heads"),
                key_heads = c.IntAttribute("kv_num_heads");
  if (c.input(0).rank() != 3 || c.input(1).present() != c.input(2).present())
    c.Fail(
        "it needs a query with three axes, and both or none of key and value");
  if (c.input(1).present())
    return {SplitHeads(c, c.input(0), heads),
            SplitHeads(c, c.input(1), key_heads),
            SplitHeads(c, c.input(2), key_heads)};
  return Split(c,
               SplitHeads(c, c.input(0),
                          CheckedSum(heads, CheckedProduct(2, key_heads))),
               1, {heads, key_heads, key_heads});
}

// `bias`, and minus infinity for the keys that are too far back.
Tensor WithinWindow(Call& c, const Tensor& bias, int64_t past, int64_t queries,
                    int64_t keys) {
  const int64_t window = c.IntAttribute("local_window_size", -1);
  if (window < 0) return bias;
  const Tensor distance = Sub(
      c, PositionsFrom(c, past, queries).Reshaped({queries, 1}), Iota(c, keys));
  return Where(c, Zip(c, BinaryOp::kLess, distance, IntScalar(window)),
               bias.present() ? Widen(c, bias) : Scalar(DType::kF32, 0),
               Scalar(DType::kF32, -INFINITY));
}

// One row of the batch, which has `length` tokens after `past` earlier ones.
// Gives the output, and the keys and values up to the new ones.
Sequence AttendInRow(Call& c, const Sequence& operands, int64_t row,
                     int64_t past, int64_t length) {
  const auto own = [&](const Tensor& x) {
    return x.dim(0) == 1 ? x : Slice(c, x, 0, row, 1);
  };
  Sequence parts = {own(operands[0]), own(operands[1]), own(operands[2])};
  const int64_t count = parts[0].dim(2);
  for (int i = 0; i < 2 && c.Flag("do_rotary"); ++i) {
    // On a prompt, every row counts on from the very first position.
    const Tensor& given = c.input(9);
    const Tensor positions =
        !given.present() ? PositionsFrom(c, past, count)
        : count == c.Int(c.input(6))
            ? PositionsFrom(c, c.Int(Slice(c, given.Flat(), 0, 0, 1)), count)
            : own(given);
    parts[i] = Rotate(c, parts[i], positions, c.input(7), c.input(8),
                      c.Flag("rotary_interleaved"));
  }
  for (int i = 1; i < 3 && past > 0; ++i)
    parts[i] =
        Concat(c, {Slice(c, own(c.input(2 + i)), 2, 0, past), parts[i]}, 2);
  if (!c.ok()) return Sequence(3);
  const Tensor bias = c.input(10).present()
                          ? Slice(c, own(c.input(10)), 3, 0, length)
                          : Tensor();
  parts[0] = Attend(c, parts[0], Slice(c, parts[1], 2, 0, length),
                    Slice(c, parts[2], 2, 0, length),
                    {.scale = ContribScale(c, parts[0]),
                     .softcap = c.FloatAttribute("softcap"),
                     .causal = true,
                     .past = past,
                     .bias = WithinWindow(c, bias, past, count, length)});
  return parts;
}

void CheckGroupedOperands(Call& c, const Sequence& operands, int64_t total) {
  const Tensor &q = operands[0], &k = operands[1], &cache = c.input(3);
  if (q.numel() == 0 || q.dim(3) % 8 != 0 || operands[2].shape != k.shape ||
      Replaced(k.shape, 1, 0) != Replaced(q.shape, 1, 0))
    c.Fail("the queries ", q, " and keys ", k,
           " must match, not be empty, and have heads of a multiple of 8");
  if (c.input(4).shape != cache.shape ||
      (cache.present() &&
       Replaced(cache.shape, 2, 0) != Replaced(k.shape, 2, 0)))
    c.Fail("the past ", cache, " does not fit the keys ", k);
  if (total < q.dim(2) || c.input(5).numel() != q.dim(0))
    c.Fail("seqlens_k and total_sequence_length do not fit ", q);
  if (q.dim(0) > 1 && q.dim(2) > 1 && total > q.dim(2))
    c.Fail("several new tokens after a past need a batch of 1");
  if (c.input(9).present() && c.input(9).shape != Dims{q.dim(0), q.dim(2)})
    c.Fail("the position_ids ", c.input(9), " do not fit ", q);
  CheckedBias(c, c.input(10), q, total);
}

Values RunGroupQueryAttention(Call& c) {
  if (HasAnyInput(c, {11, 12, 13}) || c.node().has_output(3) ||
      c.IntAttribute("smooth_softmax") == 1)
    return c.Unsupported(
        "sinks, quantized caches and the output qk are not supported");
  const Sequence operands = GroupedOperands(c);
  const int64_t total = c.Int(c.input(6)), count = operands[0].dim(2),
                room = c.input(3).present() ? c.input(3).dim(2) : 0;
  CheckGroupedOperands(c, operands, total);
  const Dims last_keys = c.Ints(c.input(5));
  // A past that is longer than the total is a buffer with room to spare.
  const Dims present =
      Replaced(Replaced(operands[1].shape, 0, 1), 2, std::max(total, room));
  Sequence results[3];
  for (int64_t row = 0; row < std::ssize(last_keys) && c.ok(); ++row) {
    const int64_t length = last_keys[row] + 1,
                  past = count == total ? 0 : length - count;
    if (length < 1 || length > total || past < 0 || past > room)
      return c.Fail("seqlens_k is out of range in row ", row);
    const Sequence parts = AttendInRow(c, operands, row, past, length);
    results[0].push_back(parts[0]);
    for (int i = 1; i < 3 && c.ok(); ++i)
      results[i].push_back(
          Embed(c, parts[i], Dims(4, 0), present, Scalar(parts[i].dtype, 0)));
  }
  if (!c.ok()) return {};
  return {Cast(c, JoinHeads(c, Concat(c, results[0], 0)), c.input(0).dtype),
          Concat(c, results[1], 0), Concat(c, results[2], 0)};
}

constexpr Operator kContribAttentionOperators[] = {
    {"com.microsoft::Attention", RunPackedAttention},
    {"com.microsoft::GroupQueryAttention", RunGroupQueryAttention},
    {"com.microsoft::MultiHeadAttention", RunMultiHeadAttention},
};

}  // namespace

Operators ContribAttentionOperators() { return kContribAttentionOperators; }

}  // namespace ferry::runtime
