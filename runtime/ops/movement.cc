#include "ferry/runtime/ops/movement.h"

#include <algorithm>
#include <utility>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"

namespace ferry::runtime {
namespace {

constexpr int64_t kMaxChunks = 1 << 20;

// Writes `x` into `out`, which is still being made, from element `start` on.
void Paste(Compute& c, const Tensor& x, const Tensor& out, int64_t start) {
  c.Launch(kernels::Copy{
      x.numel(),
      MakeLayout<2>(c, x.shape,
                    {DenseStrides(x.shape), DenseStrides(out.shape)}),
      c.View(x), c.View(out), 0, start});
}

// Unlike `Strided`, it never shares the buffer of `x`.
Tensor CopyOut(Compute& c, const Tensor& x, const Dims& shape,
               const Dims& strides, int64_t start = 0) {
  Tensor out = c.New(x.dtype, shape);
  c.Launch(kernels::Copy{
      out.numel(), MakeLayout<2>(c, shape, {strides, DenseStrides(out.shape)}),
      c.View(x), c.View(out), start, 0});
  return out;
}

kernels::Addressing AddressingOf(Compute& c, const Tensor& data,
                                 const Selection& selection,
                                 const Tensor& fault) {
  kernels::Addressing addressing = {
      .layout =
          MakeLayout<2>(c, selection.shape,
                        {selection.index_strides, selection.data_strides}),
      .indices = c.View(selection.indices),
      .depth = selection.depth,
      .bad_index = {c.View(fault)}};
  for (int i = 0; i < selection.depth; ++i) {
    addressing.sizes[i] = data.dim(selection.axis + i);
    addressing.strides[i] = data.Volume(selection.axis + i + 1, data.rank());
  }
  return addressing;
}

void CheckIndices(Compute& c, const Tensor& data, const Selection& selection,
                  const Tensor& fault) {
  const std::optional<int64_t> index = c.Raised(fault);
  if (!index) return;
  if (selection.depth == 1)
    c.Fail("index ", *index, " is out of range for axis ", selection.axis,
           " of ", data);
  c.Fail("index ", *index, " is out of range for ", data);
}

}  // namespace

Tensor Strided(Compute& c, const Tensor& x, const Dims& shape,
               const Dims& strides, int64_t start) {
  const kernels::Layout<1> layout = MakeLayout<1>(c, shape, {strides});
  const bool in_order =
      layout.rank == 1 && (layout.strides[0][0] == 1 || layout.shape[0] == 1);
  if (in_order && CountElements(shape) == x.numel()) return x.Reshaped(shape);
  return CopyOut(c, x, shape, strides, start);
}

Tensor Transpose(Compute& c, const Tensor& x, const Dims& order) {
  if (!c.ok()) return {};
  const Dims dense = DenseStrides(x.shape);
  Dims shape, strides;
  for (const int64_t axis : order) {
    shape.push_back(x.shape[axis]);
    strides.push_back(dense[axis]);
  }
  return Strided(c, x, shape, strides);
}

Tensor SwapAxes(Compute& c, const Tensor& x, int a, int b) {
  return Transpose(c, x,
                   Replaced(Replaced(AxisRange(0, x.rank()), a, b), b, a));
}

Tensor Expand(Compute& c, const Tensor& x, const Dims& shape) {
  return Strided(c, x, shape, BroadcastStrides(c, x.shape, shape));
}

Tensor Zeros(Compute& c, DType dtype, const Dims& shape) {
  if (!c.ok()) return {};
  const HostTensor zero = HostTensor::Uninitialized(dtype, {});
  std::fill_n(zero.bytes().mutable_data(), zero.byte_size(), 0);
  return Expand(c, Tensor::FromHost(zero), shape);
}

Tensor Slice(Compute& c, const Tensor& x, int axis, int64_t start,
             int64_t count, int64_t step) {
  const int64_t stride = x.Volume(axis + 1, x.rank());
  return Strided(
      c, x, Replaced(x.shape, axis, count),
      Replaced(DenseStrides(x.shape), axis, count > 1 ? stride * step : 0),
      start * stride);
}

Tensor Pick(Compute& c, const Tensor& x, int axis, int64_t index) {
  return x.present()
             ? Slice(c, x, axis, index, 1).Reshaped(Erased(x.shape, axis))
             : x;
}

Sequence Split(Compute& c, const Tensor& x, int axis, const Dims& sizes) {
  int64_t total = 0;
  for (const int64_t size : sizes) total = CheckedSum(total, size);
  if (total != x.dim(axis))
    c.Fail("the sizes ", sizes, " do not add up to axis ", axis, " of ", x);
  Sequence parts(sizes.size());
  for (size_t i = 0, start = 0; i < sizes.size() && c.ok();
       start += sizes[i++]) {
    parts[i] = Slice(c, x, axis, start, sizes[i]);
  }
  return parts;
}

Dims ChunkSizes(Compute& c, int64_t total, int64_t size) {
  if (size <= 0 || total / size > kMaxChunks)
    return c.Fail("cannot split ", total, " into parts of ", size);
  Dims sizes(total / size, size);
  if (total % size != 0) sizes.push_back(total % size);
  return sizes;
}

Tensor Concat(Compute& c, const Sequence& parts, int64_t axis) {
  if (parts.empty()) return c.Fail("there is nothing to join");
  const Tensor& first = parts[0];
  axis = c.Axis(axis, first.rank());
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (part.dtype != first.dtype ||
        Replaced(part.shape, axis, 0) != Replaced(first.shape, axis, 0)) {
      return c.Fail("cannot join ", first, " and ", part, " along axis ", axis);
    }
    total = CheckedSum(total, part.dim(axis));
  }
  if (parts.size() == 1) return first;
  Tensor out = c.New(first.dtype, Replaced(first.shape, axis, total));
  if (!c.ok()) return {};
  int64_t start = 0;
  for (const Tensor& part : parts) {
    Paste(c, part, out, start);
    start += part.Volume(axis, part.rank());
  }
  return out;
}

Tensor Stack(Compute& c, Sequence parts, int64_t axis) {
  for (Tensor& part : parts)
    part.shape = Inserted(part.shape, c.Axis(axis, part.rank() + 1), 1);
  return Concat(c, parts, axis);
}

Tensor Embed(Compute& c, const Tensor& x, const Dims& before, const Dims& shape,
             const Tensor& filler) {
  if (shape == x.shape) return x;
  Tensor out = CopyOut(c, filler, shape, Dims(shape.size(), 0));
  int64_t start = 0;
  for (int axis = 0; axis < out.rank(); ++axis)
    start = start * shape[axis] + before[axis];
  Paste(c, x, out, start);
  return out;
}

Selection SelectSlices(const Tensor& data, const Tensor& indices, int axis) {
  const Dims strides = DenseStrides(data.shape);
  const auto around = [&](const Dims& outer, const Dims& middle) {
    return Joined(Joined(Part(outer, 0, axis), middle), Part(outer, axis + 1));
  };
  return {indices, around(data.shape, indices.shape),
          around(Dims(data.rank(), 0), DenseStrides(indices.shape)),
          around(strides, Dims(indices.rank(), 0)), axis};
}

std::optional<Selection> SelectElements(Compute& c, const Tensor& data,
                                        const Tensor& indices, int axis) {
  if (!std::ranges::equal(Replaced(indices.shape, axis, 0), data.shape,
                          std::less_equal())) {
    return c.Fail("the indices ", indices, " do not fit ", data);
  }
  return Selection{indices, indices.shape, DenseStrides(indices.shape),
                   Replaced(DenseStrides(data.shape), axis, 0), axis};
}

std::optional<Selection> SelectTuples(Compute& c, const Tensor& data,
                                      const Tensor& indices,
                                      int64_t batch_axes) {
  const int64_t depth = indices.dim(-1), lead = indices.rank() - 1;
  if (batch_axes < 0 || batch_axes > lead ||
      depth > std::min<int64_t>(data.rank() - batch_axes, kernels::kMaxRank) ||
      Part(data.shape, 0, batch_axes) != Part(indices.shape, 0, batch_axes)) {
    return c.Fail("the indices ", indices, " do not fit ", data);
  }
  const Dims strides = DenseStrides(data.shape),
             rest = Part(data.shape, batch_axes + depth);
  return Selection{
      indices,
      Joined(Part(indices.shape, 0, lead), rest),
      Joined(Part(DenseStrides(indices.shape), 0, lead), Dims(rest.size(), 0)),
      Joined(Joined(Part(strides, 0, batch_axes), Dims(lead - batch_axes, 0)),
             Part(strides, batch_axes + depth)),
      static_cast<int>(batch_axes),
      static_cast<int>(depth)};
}

Tensor Gather(Compute& c, const Tensor& data,
              const std::optional<Selection>& selection) {
  if (!selection) return {};
  const Tensor fault = c.NewFault();
  Tensor out = c.New(data.dtype, selection->shape);
  c.Launch(kernels::Gather{out.numel(),
                           AddressingOf(c, data, *selection, fault),
                           c.View(data), c.View(out)});
  CheckIndices(c, data, *selection, fault);
  return out;
}

Tensor GatherTransposed(Compute& c, const Tensor& matrix, const Tensor& indices,
                        int axis) {
  const Tensor data = matrix.Reshaped({matrix.dim(1), matrix.dim(0)}),
               fault = c.NewFault();
  const int64_t strides[] = {1, matrix.dim(1)};
  Selection selection = SelectSlices(data, indices, axis);
  (axis == 0 ? selection.data_strides.back() : selection.data_strides.front()) =
      strides[1 - axis];
  kernels::Addressing addressing = AddressingOf(c, data, selection, fault);
  addressing.strides[0] = strides[axis];
  Tensor out = c.New(data.dtype, selection.shape);
  c.Launch(kernels::Gather{out.numel(), addressing, c.View(data), c.View(out)});
  CheckIndices(c, data, selection, fault);
  return out;
}

Tensor Scatter(Compute& c, const Tensor& data,
               const std::optional<Selection>& selection, const Tensor& updates,
               std::optional<kernels::BinaryOp> reduction) {
  if (!selection) return {};
  if (updates.shape != selection->shape)
    return c.Fail("the updates ", updates, " must have the shape ",
                  selection->shape);
  if (reduction && IsComplex(data.dtype))
    return c.Unsupported("complex numbers cannot be reduced");
  const Tensor fault = c.NewFault();
  const Tensor out = CopyOut(c, reduction ? Widen(c, data) : data, data.shape,
                             DenseStrides(data.shape));
  c.Launch(kernels::Scatter{updates.numel(),
                            AddressingOf(c, data, *selection, fault),
                            c.View(out), c.View(updates), reduction.has_value(),
                            reduction.value_or(BinaryOp::kAdd)});
  CheckIndices(c, data, *selection, fault);
  return Cast(c, out, data.dtype);
}

}  // namespace ferry::runtime
