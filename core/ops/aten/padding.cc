// Padding, where a negative count crops.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Wrap(Val x, int64_t axis, const Expr& before, const Expr& after) {
  if (before == 0 && after == 0) return x;
  const Expr size = x.size(axis);
  x.builder().Require(Le(before, size) && Le(after, size),
                      "it would wrap more than once");
  return Cat({x.Slice(axis, size - before), x, x.Slice(axis, 0, after)}, axis);
}

Val Pad(const Call& c, std::string_view counts_name, std::string_view mode) {
  Builder& b = c.builder();
  Val x = c.self();
  const Shape counts = c.sizes(counts_name);
  const int64_t rank = x.rank(), padded = std::ssize(counts) / 2;
  if (counts.size() % 2 != 0 || padded > rank)
    return c.Fail("each axis needs two counts");
  Shape pads(2 * rank, 0), crops(2 * rank, 0), shape = x.shape();
  for (int64_t i = 0; i < 2 * padded; ++i) {
    const int64_t axis = rank - 1 - i / 2, at = axis + i % 2 * rank;
    pads[at] = b.Simplify(Max(counts[i], 0));
    crops[at] = b.Simplify(Max(-counts[i], 0));
    shape[axis] = shape[axis] + counts[i];
  }
  // Only circular padding reads from what is left after cropping.
  const auto crop = [&] {
    for (int64_t axis = 0; axis < rank; ++axis) {
      x = x.Slice(axis, crops[axis], x.size(axis) - crops[axis + rank]);
    }
  };
  if (mode == "circular") {
    crop();
    for (int64_t axis = 0; axis < rank; ++axis)
      x = Wrap(x, axis, pads[axis], pads[axis + rank]);
    return x.View(shape);
  }
  if (pads != Shape(2 * rank, 0)) {
    const Arg fill = c.has("value") ? c.arg("value") : 0;
    x = x.Call("ferry::pad",
               {pads, mode,
                mode == "constant" ? Arg(b.Tensor(fill, x.dtype())) : Arg()});
  }
  crop();
  return x.View(shape);
}

constexpr OpDef kPaddingOps[] = {
    Composite(
        "pad(Tensor self, int[] pad, str mode='constant', float? value=None)",
        "f32[2,3], [1,-1,0,1], \"constant\", 2.0; "
        "f32[1,2,3], [2,1], \"reflect\"; f32[1,2,3], [2,-1], \"replicate\"; "
        "f32[1,1,2,3], [1,2,0,1], \"circular\"",
        [](const Call& c) {
          const std::string_view mode = c.text("mode");
          if (mode == "replicate") return Pad(c, "pad", "edge");
          c.Check(mode == "constant" || mode == "reflect" || mode == "circular",
                  "unknown mode");
          return Pad(c, "pad", mode);
        }),
    Composite("constant_pad_nd(Tensor self, int[] pad, Scalar value=0)",
              "i64[2,2], [1,1], 7; bool[2], [0,1]",
              [](const Call& c) { return Pad(c, "pad", "constant"); }),
    Composite("reflection_pad1d|reflection_pad2d|reflection_pad3d("
              "Tensor self, int[] padding)",
              "f32[2,3], [1,2]",
              [](const Call& c) { return Pad(c, "padding", "reflect"); }),
    Composite("replication_pad1d|replication_pad2d|replication_pad3d("
              "Tensor self, int[] padding)",
              "replication_pad2d: f32[1,2,2], [1,0,0,2]",
              [](const Call& c) { return Pad(c, "padding", "edge"); }),
};

}  // namespace

std::span<const OpDef> PaddingOps() { return kPaddingOps; }

}  // namespace ferry::ops
