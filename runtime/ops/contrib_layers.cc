// The fused layers of com.microsoft, other than attention.

#include <optional>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/attend.h"
#include "ferry/runtime/ops/contrib.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {

Tensor WithBias(Compute& c, const Tensor& x, const Tensor& bias) {
  if (!bias.present()) return x;
  if (x.rank() == 0 || bias.shape != Dims{x.dim(-1)})
    return c.Fail("the bias ", bias, " does not fit ", x);
  return Add(c, x, Cast(c, bias, x.dtype));
}

Tensor PositionsFrom(Compute& c, int64_t first, int64_t count) {
  if (CheckedSum(first, count) < 0)
    return c.Fail("the position ", first, " is out of range");
  return Add(c, Iota(c, count), IntScalar(first)).Reshaped({1, count});
}

Tensor Rotate(Compute& c, const Tensor& x, const Tensor& positions,
              const Tensor& cosines, const Tensor& sines, bool interleaved) {
  const int64_t pairs = cosines.dim(1), size = x.dim(3);
  if (!c.ok() || cosines.rank() != 2 || sines.shape != cosines.shape ||
      pairs > size / 2)
    return c.Fail("the tables ", cosines, " and ", sines, " do not fit ", x);
  if (positions.rank() != 2 || positions.dim(1) != x.dim(2) ||
      (positions.dim(0) != 1 && positions.dim(0) != x.dim(0)))
    return c.Fail("the positions ", positions, " do not fit ", x);
  const Tensor fault = c.NewFault();
  Tensor out = c.New(x.dtype, x.shape);
  const Dims rows = Part(x.shape, 0, 3);
  c.Launch(kernels::Rotary{
      .rows = {size == 0 ? 0 : x.Volume(0, 3), size, 1},
      .pairs = pairs,
      .table_rows = cosines.dim(0),
      .interleaved = interleaved,
      .in = c.View(x),
      .out = c.View(out),
      .cosines = c.View(cosines),
      .sines = c.View(sines),
      .positions = c.View(positions),
      .position_layout = MakeLayout<1>(
          c, rows,
          {BroadcastStrides(c, Inserted(positions.shape, 1, 1), rows)}),
      .bad_position = {c.View(fault)}});
  const std::optional<int64_t> position = c.Raised(fault);
  if (!position) return out;
  if (*position < 0) return c.Fail("a position is negative");
  return c.Fail("index ", *position, " is out of range for axis 0 of ",
                cosines);
}

namespace {

Values RunContribRotaryEmbedding(Call& c) {
  const Tensor &input = c.input(0), &positions = c.input(1);
  if (c.Flag("is_packed_batching") || c.FloatAttribute("scale", 1) != 1)
    return c.Unsupported("is_packed_batching and scale are not supported");
  const int64_t turned = c.IntAttribute("rotary_embedding_dim"),
                columns = c.input(2).dim(1);
  if (turned != 0 && turned != 2 * columns)
    return c.Unsupported(
        "the tables must have rotary_embedding_dim / 2 columns");
  const int64_t heads = c.IntAttribute("num_heads");
  const Tensor x = SplitHeads(
      c, input,
      heads > 0 || columns == 0 ? heads : input.dim(2) / (2 * columns));
  if (turned == 0 && x.dim(3) != 2 * columns)
    return c.Fail("the table ", c.input(2), " does not fit the heads of ", x);
  // One number is the position of the first token.
  const bool is_offset = positions.rank() < 2 && positions.numel() == 1;
  if (!is_offset && positions.dim(0) != x.dim(0))
    return c.Fail("the positions ", positions, " do not fit ", input);
  const Tensor out = Rotate(
      c, x,
      is_offset ? PositionsFrom(c, c.Int(positions), x.dim(2)) : positions,
      c.input(2), c.input(3), c.Flag("interleaved"));
  return {input.rank() == 3 ? JoinHeads(c, out) : out};
}

// The simplified form is RMS norm, and has no beta.
template <bool kCentered>
Values RunSkipNormalization(Call& c) {
  const Tensor &x = c.input(0), &gamma = c.input(2);
  const Tensor beta = kCentered ? c.input(3) : Tensor();
  if (c.node().has_output(1) || c.node().has_output(2))
    return c.Unsupported("its mean and inv_std_var are not supported");
  if (x.rank() < 2 || x.rank() > 3 || gamma.shape != Dims{x.dim(-1)} ||
      (beta.present() && beta.shape != gamma.shape))
    return c.Fail("its gamma or beta does not fit ", x);
  const Tensor sum = WithBias(c, Add(c, Widen(c, x), Widen(c, c.input(1))),
                              c.input(kCentered ? 4 : 3));
  if (sum.shape != x.shape)
    return c.Fail("the skip ", c.input(1), " does not fit ", x);
  const Tensor out = c.New(x.dtype, x.shape);
  if (x.numel() > 0) {
    c.Launch(
        kernels::Normalize{.rows = {x.Volume(0, x.rank() - 1), x.dim(-1), 1},
                           .centered = kCentered,
                           .epsilon = c.FloatAttribute("epsilon", 1e-12),
                           .in = c.View(sum),
                           .out = c.View(out),
                           .scale = c.View(gamma),
                           .bias = c.View(beta)});
  }
  return {out, Value(), Value(), Cast(c, sum, x.dtype)};
}

Values RunBiasGelu(Call& c) {
  const Tensor biased = WithBias(c, Widen(c, c.input(0)), c.input(1));
  return {Cast(c, Map(c, UnaryOp::kGelu, biased), c.input(0).dtype)};
}

constexpr Operator kContribLayerOperators[] = {
    {"com.microsoft::BiasGelu", RunBiasGelu},
    {"com.microsoft::RotaryEmbedding", RunContribRotaryEmbedding},
    {"com.microsoft::SkipLayerNormalization", RunSkipNormalization<true>},
    {"com.microsoft::SkipSimplifiedLayerNormalization",
     RunSkipNormalization<false>},
};

}  // namespace

Operators ContribLayerOperators() { return kContribLayerOperators; }

}  // namespace ferry::runtime
