// Rearranging tensors of any type, from which operators are composed. Axes are
// in range and not negative; shapes and indices are checked.
#ifndef FERRY_RUNTIME_OPS_MOVEMENT_H_
#define FERRY_RUNTIME_OPS_MOVEMENT_H_

#include <cstdint>
#include <optional>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// A dense copy of a view of `x`, which must lie inside it.
Tensor Strided(Compute& c, const Tensor& x, const Dims& shape,
               const Dims& strides, int64_t start = 0);
Tensor Transpose(Compute& c, const Tensor& x, const Dims& order);
Tensor SwapAxes(Compute& c, const Tensor& x, int a, int b);
Tensor Expand(Compute& c, const Tensor& x, const Dims& shape);
Tensor Zeros(Compute& c, DType dtype, const Dims& shape);
Tensor Slice(Compute& c, const Tensor& x, int axis, int64_t start,
             int64_t count, int64_t step = 1);
// One slice, without its axis.
Tensor Pick(Compute& c, const Tensor& x, int axis, int64_t index);
Sequence Split(Compute& c, const Tensor& x, int axis, const Dims& sizes);
// Sizes of `size` that add up to `total`; the last may be smaller.
Dims ChunkSizes(Compute& c, int64_t total, int64_t size);
// These two take negative axes as well.
Tensor Concat(Compute& c, const Sequence& parts, int64_t axis);
Tensor Stack(Compute& c, Sequence parts, int64_t axis);
// Surrounds `x` with a scalar: `before` elements first, up to `shape`.
Tensor Embed(Compute& c, const Tensor& x, const Dims& before, const Dims& shape,
             const Tensor& filler);

// Which elements of `data` a gather reads, or a scatter writes.
struct Selection {
  Tensor indices;
  Dims shape;
  Dims index_strides, data_strides;  // Along `shape`.
  int axis;       // The first axis of `data` that the indices pick along,
  int depth = 1;  // and how many they pick along.
};
// As in ONNX's Gather, GatherElements and GatherND.
Selection SelectSlices(const Tensor& data, const Tensor& indices, int axis);
std::optional<Selection> SelectElements(Compute& c, const Tensor& data,
                                        const Tensor& indices, int axis);
std::optional<Selection> SelectTuples(Compute& c, const Tensor& data,
                                      const Tensor& indices,
                                      int64_t batch_axes);

Tensor Gather(Compute& c, const Tensor& data,
              const std::optional<Selection>& selection);
// As ONNX's Gather from the transpose of `matrix`.
Tensor GatherTransposed(Compute& c, const Tensor& matrix, const Tensor& indices,
                        int axis);
Tensor Scatter(Compute& c, const Tensor& data,
               const std::optional<Selection>& selection, const Tensor& updates,
               std::optional<kernels::BinaryOp> reduction = std::nullopt);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_MOVEMENT_H_
