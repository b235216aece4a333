// Batches of sequences with different lengths: padded, or packed.

#include "ferry/core/ops/aten/sequence.h"

#include "ferry/core/ops/families.h"

namespace ferry::ops {

Packing::Packing(const Val& batch_sizes, const Expr& batch)
    : present_(batch_sizes.builder().Iota(batch) < batch_sizes.Unsqueeze(1)) {}

Val Packing::Lengths() const { return present_.Call("sum", {0}); }

Val Packing::Padded(const Val& data, const Arg& fill) const {
  const Val rows =
      present_.Flatten().Call("cumsum", {0}).View(present_.shape()) - 1;
  return data.Take(0, rows).Call(
      "masked_fill", {~present_.WithTrailingAxes(data.rank() - 1), fill});
}

Val Packing::Packed(const Val& padded) const {
  return padded.Call("flatten", {0, 1})
      .Take(0, present_.Flatten().Call("ferry::nonzero").Select(0, 0));
}

namespace {

// The lengths fall, so the first is the longest.
Arg Pack(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.flag("batch_first") ? c.self().Transpose(0, 1) : c.self(),
            lengths = c.tensor("lengths");
  const Expr longest =
      b.SizeFrom(lengths.Select(0, 0), "longest", Range::AtLeast(1));
  const Val batch_sizes =
      (b.Iota(longest).Unsqueeze(1) < lengths).Call("sum", {1});
  return Tuple({Packing(batch_sizes, x.size(1)).Packed(x), batch_sizes});
}

Val PaddedTo(const Val& x, const Expr& length, const Arg& fill, bool at_front) {
  Shape counts(2 * x.rank(), 0);
  if (!x.builder().Check(x.rank() > 0, "a sequence needs an axis")) return x;
  counts.end()[at_front ? -2 : -1] = length - x.size(0);
  return x.Call("constant_pad_nd", {counts, fill});
}

Arg Unpack(const Call& c) {
  Builder& b = c.builder();
  const Val batch_sizes = c.tensor("batch_sizes");
  const Packing packing(
      batch_sizes,
      b.SizeFrom(batch_sizes.Select(0, 0), "sequences", Range::AtLeast(1)));
  const Val x = PaddedTo(packing.Padded(c.self(), c.arg("padding_value")),
                         Max(c.size("total_length"), batch_sizes.size(0)),
                         c.arg("padding_value"), false);
  return Tuple(
      {c.flag("batch_first") ? x.Transpose(0, 1) : x, packing.Lengths()});
}

Val PadSequences(const Call& c) {
  std::vector<Val> sequences = c.tensors("sequences");
  if (sequences.empty()) return c.Fail("there are no sequences");
  Expr longest = 0;
  for (const Val& x : sequences) longest = Max(longest, x.size(0));
  for (Val& x : sequences)
    x = PaddedTo(x, longest, c.arg("padding_value"),
                 c.text("padding_side") == "left");
  return Stack(sequences, c.flag("batch_first") ? 0 : 1);
}

constexpr OpDef kSequenceOps[] = {
    Composite(
        "_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first)",
        "f32[4,3,2], i64[3]{3,3,1}, False; i64[2,3], i64[2]{3,2}, True", Pack),
    Composite("_pad_packed_sequence(Tensor data, Tensor batch_sizes, "
              "bool batch_first, Scalar padding_value, int total_length)",
              "f32[5,2], i64[3]{3,1,1}, False, 0.0, -1; "
              "f32[3], i64[2]{2,1}, True, 9.0, 4",
              Unpack),
    Composite("pad_sequence(Tensor[] sequences, bool batch_first=False, "
              "float padding_value=0.0, str padding_side='right')",
              "[f32[1,2], f32[3,2]]; [i64[3], i64[2]], True, 7.0, \"left\"",
              PadSequences),
};

}  // namespace

std::span<const OpDef> SequenceOps() { return kSequenceOps; }

}  // namespace ferry::ops
