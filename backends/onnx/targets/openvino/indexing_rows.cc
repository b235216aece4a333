// Sorts and gathers that OpenVINO refuses or gets wrong.

#include "ferry/backends/onnx/targets/openvino/rows.h"
#include "ferry/backends/onnx/targets/openvino/stable_top_k.h"

namespace ferry::onnx_backend::openvino {
namespace {

// The part of the data that the indices span, on every other axis.
Shape SpannedPart(const Match& m) {
  const int64_t axis = (AxisOf(m.root()) + m.type().rank()) % m.type().rank();
  return WithSize(m.type().shape, axis, m["x"]->shape()[axis]);
}

Value* GatherFromSlice(Emitter& e, const Match& m) {
  const Shape part = SpannedPart(m);
  Value* x = e.Op(kSlice, {m["x"], e.Ints(Shape(part.size(), 0)), e.Ints(part)},
                  {m.type().dtype, part});
  return e.Op(kGatherElements, {x, m["index"]}, m.type(), m.root().attrs);
}

Value* GatherFromCopy(Emitter& e, const Match& m) {
  return e.Op(kGatherElements, {Copied(e, m["x"]), m["index"]}, m.type(),
              m.root().attrs);
}

bool StartsAtZero(const Value& slice) {
  return Filling(slice.producer->input(1)) == 0;
}

bool IsKnownEmpty(const Value& value) { return Product(value.shape()) == 0; }

// No index is valid, so the result is empty too.
Value* GatherNothing(Emitter& e, const Match& m) {
  return e.Expand(e.Scalar(0, m.type().dtype), m.type().shape);
}

}  // namespace

Rows IndexingRows() {
  return {
      {.name = "unstable-sort",
       .reason = "TopK gives equal elements in any order, and takes quadratic "
                 "time along any dynamic axis but the last",
       .seen_in = kIn2026,
       .pattern = Op(kTopK, {"x", "k"}),
       .when = [](const Emitter& e,
                  const Match& m) { return MayHaveTies(e, m.root()); },
       .rewrite = StableTopK},
      {.name = "gather-from-larger",
       .reason = "GatherElements refuses indices that are smaller than the "
                 "data on another axis",
       .seen_in = kIn2026,
       .pattern = Op(kGatherElements, {"x", "index"}),
       .when = [](const Emitter&,
                  const Match& m) { return SpannedPart(m) != m["x"]->shape(); },
       .rewrite = GatherFromSlice,
       .stage = Stage::kLate},
      {.name = "slice-before-gather",
       .reason = "A Slice from 0 is dropped if GatherElements reads it",
       .seen_in = kIn2026,
       .pattern = Op(kGatherElements,
                     {Op(kSlice).Where(StartsAtZero).As("x"), "index"}),
       .rewrite = GatherFromCopy,
       .stage = Stage::kLate},
      {.name = "gather-from-nothing",
       .reason = "Gather crashes on data that is always empty",
       .seen_in = kIn2026,
       .pattern = Op(kGather, {Pattern("x").Where(IsKnownEmpty), "index"}),
       .rewrite = GatherNothing},
      {.name = "nothing-to-suppress",
       .reason = "Reading the result of NonMaxSuppression crashes if there are "
                 "never any boxes",
       .seen_in = kIn2026,
       .pattern = Op(kNonMaxSuppression),
       .when = [](const Emitter&,
                  const Match& m) { return IsKnownEmpty(*m.root().input()); }},
  };
}

}  // namespace ferry::onnx_backend::openvino
