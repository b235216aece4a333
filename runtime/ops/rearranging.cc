// Operators that move elements by a pattern that is known on the host.
#include <algorithm>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

Values RunConcat(Call& c) {
  return {Concat(c, c.inputs(), c.IntAttribute("axis"))};
}

Values RunExpand(Call& c) {
  return {Expand(c, c.input(0),
                 Broadcast(c, c.input(0).shape, c.Ints(c.input(1))))};
}

Values RunTranspose(Call& c) {
  const Tensor& x = c.input(0);
  Dims order = AxisRange(0, x.rank());
  std::ranges::reverse(order);
  if (c.Has("perm")) order = c.Axes(c.attribute("perm").ints, x.rank());
  if (std::ssize(order) != x.rank())
    return c.Fail("perm ", order, " does not fit ", x);
  // A tied embedding table, or a cache of keys, is too large to copy each time.
  const bool defers =
      DeferredMatrix(x) != nullptr ||
      (c.on_host() && c.node().is_only_factor_or_table && x.rank() >= 2 &&
       x.dtype == DType::kF32 && x.buffer->deferred == nullptr);
  if (defers &&
      order == Joined(AxisRange(0, x.rank() - 2), {x.rank() - 1, x.rank() - 2}))
    return {DeferredTranspose(x)};
  return {Transpose(c, x, order)};
}

Values RunSlice(Call& c) {
  const Tensor& x = c.input(0);
  const Dims starts = c.Ints(c.input(1)), ends = c.Ints(c.input(2));
  const Dims axes =
      c.Axes(c.input(3).present() ? c.Ints(c.input(3))
                                  : AxisRange(0, std::ssize(starts)),
             x.rank());
  const Dims steps =
      c.input(4).present() ? c.Ints(c.input(4)) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    return c.Fail("starts, ends, axes and steps differ in length");
  }
  Dims shape = x.shape, strides = DenseStrides(x.shape);
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = shape[axes[i]];
    if (steps[i] == 0) return c.Fail("a step is 0");
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size),
                  back = step < 0 ? 1 : 0;
    const auto bound = [&](int64_t at, int64_t low) {
      return std::clamp(at < 0 ? at + size : at, low, size - back);
    };
    const int64_t start = bound(starts[i], 0), end = bound(ends[i], -back);
    shape[axes[i]] = kernels::CeilDivide(
        std::max<int64_t>(step < 0 ? start - end : end - start, 0),
        std::abs(step));
    offset += start * strides[axes[i]];
    strides[axes[i]] *= step;
  }
  return {Strided(c, x, shape, strides, offset)};
}

Values RunSplit(Call& c) {
  const Tensor& x = c.input(0);
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  const int64_t count = std::ssize(c.node().outputs);
  Dims sizes = c.IntList("split", 1);
  if (sizes.empty()) {
    sizes.assign(count, kernels::CeilDivide(x.dim(axis), count));
    if (c.Has("num_outputs"))
      sizes.back() = x.dim(axis) - sizes[0] * (count - 1);
  }
  if (std::ssize(sizes) != count ||
      c.IntAttribute("num_outputs", count) != count) {
    return c.Fail("the number of parts is not that of the outputs, ", count);
  }
  const Sequence parts = Split(c, x, axis, sizes);
  return {parts.begin(), parts.end()};
}

Values RunTile(Call& c) {
  const Tensor& x = c.input(0);
  const Dims repeats = c.Ints(c.input(1)), dense = DenseStrides(x.shape);
  if (std::ssize(repeats) != x.rank())
    return c.Fail("the repeats ", repeats, " do not fit ", x);
  Dims shape, pairs, strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(CheckedProduct(repeats[axis], x.dim(axis)));
    pairs = Joined(pairs, {repeats[axis], x.dim(axis)});
    strides = Joined(strides, {0, dense[axis]});
  }
  return {Strided(c, x, pairs, strides).Reshaped(shape)};
}

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// Where each position of a padded axis takes its element from.
Tensor PadSources(Compute& c, PadMode mode, int64_t size, int64_t before,
                  int64_t padded) {
  const Tensor at = Sub(c, Iota(c, padded), IntScalar(before)),
               last = IntScalar(size - 1);
  if (mode == PadMode::kEdge || size <= 1)
    return Clamp(c, at, IntScalar(0), last);
  if (mode == PadMode::kWrap)
    return Zip(c, BinaryOp::kMod, at, IntScalar(size));
  const Tensor phase = Zip(c, BinaryOp::kMod, at, IntScalar(2 * (size - 1)));
  return Sub(c, last, Map(c, UnaryOp::kAbs, Sub(c, phase, last)));
}

Values RunPad(Call& c) {
  Tensor x = c.input(0);
  const auto mode =
      c.Choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"});
  const Dims pads = c.Ints(c.input(1));
  const Dims axes = c.input(3).present() ? c.Axes(c.Ints(c.input(3)), x.rank())
                                         : AxisRange(0, x.rank());
  if (pads.size() != 2 * axes.size())
    return c.Fail("the pads ", pads, " do not fit ", x);
  Dims before(x.rank(), 0), shape = x.shape;
  for (size_t i = 0; i < axes.size() && c.ok(); ++i) {
    const int axis = axes[i];
    const int64_t size = x.dim(axis), low = pads[i],
                  high = pads[i + axes.size()];
    const __int128 padded = __int128{size} + low + high;
    if (padded < 0 || padded > INT64_MAX)
      return c.Fail("the pads ", pads, " do not fit ", c.input(0));
    // Negative pads crop first.
    const int64_t start = -std::clamp<int64_t>(low, -size, 0),
                  end = size + std::clamp<int64_t>(high, start - size, 0);
    x = Slice(c, x, axis, start, end - start);
    shape[axis] = padded;
    before[axis] = std::clamp<int64_t>(low, 0, padded);
    if (mode == PadMode::kConstant || padded == x.dim(axis)) continue;
    x = Gather(
        c, x,
        SelectSlices(x, PadSources(c, mode, x.dim(axis), before[axis], padded),
                     axis));
  }
  const Tensor& filler = c.input(2);
  if (filler.numel() > 1)
    return c.Fail("the constant must be one number, but is ", filler);
  return {Embed(c, x, before, shape,
                filler.present() && filler.numel() == 1
                    ? filler
                    : Zeros(c, x.dtype, {}))};
}

Values RunDepthToSpace(Call& c) {
  const Tensor& x = c.input(0);
  const int64_t block = c.IntAttribute("blocksize"),
                area = CheckedProduct(block, block);
  if (x.rank() != 4 || area <= 0 || x.dim(1) % area != 0 || area > INT32_MAX)
    return c.Fail("blocks of ", block, " do not fit ", x);
  const int64_t n = x.dim(0), depth = x.dim(1) / area, h = x.dim(2),
                w = x.dim(3);
  const Tensor blocks =
      c.Choice<bool>("mode", {"DCR", "CRD"})
          ? Transpose(c, x.Reshaped({n, depth, block, block, h, w}),
                      {0, 1, 4, 2, 5, 3})
          : Transpose(c, x.Reshaped({n, block, block, depth, h, w}),
                      {0, 3, 4, 1, 5, 2});
  if (!c.ok()) return {};
  return {blocks.Reshaped({n, depth, h * block, w * block})};
}

Values RunSpaceToDepth(Call& c) {
  const Tensor& x = c.input(0);
  const int64_t block = c.IntAttribute("blocksize"),
                area = CheckedProduct(block, block);
  if (x.rank() != 4 || area <= 0 || area > INT32_MAX || x.dim(2) % block != 0 ||
      x.dim(3) % block != 0)
    return c.Fail("blocks of ", block, " do not fit ", x);
  const int64_t n = x.dim(0), depth = x.dim(1), h = x.dim(2) / block,
                w = x.dim(3) / block;
  const Tensor blocks = Transpose(c, x.Reshaped({n, depth, h, block, w, block}),
                                  {0, 3, 5, 1, 2, 4});
  return {blocks.Reshaped({n, blocks.Volume(1, 4), h, w})};
}

// Column minus row.
Tensor Diagonals(Compute& c, const Tensor& x) {
  return Sub(c, Iota(c, x.dim(-1)), Iota(c, x.dim(-2), 1));
}

Values RunTrilu(Call& c) {
  const Tensor& x = c.input(0);
  if (x.rank() < 2) return c.Fail(x, " is not a matrix");
  const BinaryOp keeps =
      c.Flag("upper") ? BinaryOp::kGreaterOrEqual : BinaryOp::kLessOrEqual;
  return {Where(c, Zip(c, keeps, Diagonals(c, x), IntScalar(c.Int(c.input(1)))),
                x, Zeros(c, x.dtype, {}))};
}

Values RunEyeLike(Call& c) {
  const Tensor& x = c.input(0);
  if (x.rank() != 2) return c.Fail(x, " is not a matrix");
  return {Cast(
      c,
      Zip(c, BinaryOp::kEqual, Diagonals(c, x), IntScalar(c.IntAttribute("k"))),
      c.DTypeAttribute("dtype", x.dtype))};
}

constexpr Operator kRearrangingOperators[] = {
    {"Concat", RunConcat, Placement::kSizesOnHost},
    {"DepthToSpace", RunDepthToSpace},
    {"Expand", RunExpand},
    {"EyeLike", RunEyeLike},
    {"Pad", RunPad},
    {"Slice", RunSlice, Placement::kSizesOnHost},
    {"SpaceToDepth", RunSpaceToDepth},
    {"Split", RunSplit, Placement::kSizesOnHost},
    {"Tile", RunTile},
    {"Transpose", RunTranspose},
    {"Trilu", RunTrilu},
};

}  // namespace

Operators RearrangingOperators() { return kRearrangingOperators; }

}  // namespace ferry::runtime
