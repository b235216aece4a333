// Operators that move elements by what other tensors hold.
#include <optional>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

using enum kernels::BinaryOp;

int DataAxis(Call& c) {
  return c.Axis(c.IntAttribute("axis"), c.input(0).rank());
}

std::optional<BinaryOp> ReductionOf(Call& c) {
  constexpr std::optional<BinaryOp> kReductions[] = {std::nullopt, kAdd, kMul,
                                                     kMax, kMin};
  return kReductions[c.Choice("reduction",
                              {"none", "add", "mul", "max", "min"})];
}

Values RunGather(Call& c) {
  if (const Deferred* table = DeferredMatrix(c.input(0));
      table != nullptr && !table->transposed && DataAxis(c) == 0)
    return {DequantizedRows(c, *table->matrix, c.input(0).dtype, c.input(1))};
  if (const Tensor* matrix = TransposedMatrices(c.input(0));
      matrix != nullptr && matrix->rank() == 2) {
    return {GatherTransposed(c, *matrix, c.input(1), DataAxis(c))};
  }
  return {
      Gather(c, c.input(0), SelectSlices(c.input(0), c.input(1), DataAxis(c)))};
}

Values RunGatherElements(Call& c) {
  return {Gather(c, c.input(0),
                 SelectElements(c, c.input(0), c.input(1), DataAxis(c)))};
}

Values RunGatherND(Call& c) {
  return {Gather(
      c, c.input(0),
      SelectTuples(c, c.input(0), c.input(1), c.IntAttribute("batch_dims")))};
}

Values RunScatterElements(Call& c) {
  return {Scatter(c, c.input(0),
                  SelectElements(c, c.input(0), c.input(1), DataAxis(c)),
                  c.input(2), ReductionOf(c))};
}

Values RunScatterND(Call& c) {
  return {Scatter(c, c.input(0), SelectTuples(c, c.input(0), c.input(1), 0),
                  c.input(2), ReductionOf(c))};
}

Values RunTensorScatter(Call& c) {
  const Tensor &cache = c.input(0), &update = c.input(1);
  const int axis = DataAxis(c);
  Tensor at = Iota(c, update.dim(axis), update.rank() - axis - 1);
  if (const Tensor& starts = c.input(2); starts.present()) {
    at = Add(c, at,
             starts.Reshaped(Inserted(Dims(std::max(update.rank() - 1, 0), 1),
                                      0, starts.numel())));
  }
  if (c.Choice<bool>("mode", {"linear", "circular"}))
    at = Zip(c, kMod, at, IntScalar(cache.dim(axis)));
  return {Scatter(c, cache,
                  SelectElements(c, cache, Expand(c, at, update.shape), axis),
                  update)};
}

Values RunNonZero(Call& c) {
  const Tensor& x = c.input(0);
  if (IsComplex(x.dtype))
    return c.Unsupported("complex numbers are not supported");
  const auto column = [&](const Dims& values) {
    return IntVector(values).Reshaped({x.rank(), 1});
  };
  return {Zip(c, kMod, Div(c, FlatNonZero(c, x), column(DenseStrides(x.shape))),
              column(x.shape))};
}

Values RunCompress(Call& c) {
  const Tensor x = c.Has("axis") ? c.input(0) : c.input(0).Flat();
  return {Gather(c, x,
                 SelectSlices(x, FlatNonZero(c, c.input(1)),
                              c.Axis(c.IntAttribute("axis"), x.rank())))};
}

Values RunOneHot(Call& c) {
  const Tensor& values = c.input(2);
  if (values.numel() != 2)
    return c.Fail("the values must be two, but are ", values);
  Tensor indices = Cast(c, c.input(0), DType::kI64);
  const int rank = indices.rank() + 1,
            axis = c.Axis(c.IntAttribute("axis"), rank);
  const int64_t depth = c.Int(c.input(1));
  indices.shape = Inserted(indices.shape, axis, 1);
  const Tensor wrapped = Where(c, Zip(c, kLess, indices, IntScalar(0)),
                               Add(c, indices, IntScalar(depth)), indices);
  const Tensor hot = Zip(c, kEqual, wrapped, Iota(c, depth, rank - axis - 1));
  return {Where(c, hot, Pick(c, values.Flat(), 0, 1),
                Pick(c, values.Flat(), 0, 0))};
}

Values RunReverseSequence(Call& c) {
  const Tensor& x = c.input(0);
  const Dims axes = c.Axes(
      {c.IntAttribute("time_axis"), c.IntAttribute("batch_axis")}, x.rank());
  if (!c.ok()) return {};
  const Tensor time = Iota(c, x.dim(axes[0]), x.rank() - axes[0] - 1);
  const Tensor lengths = c.input(1).Reshaped(
      Replaced(Dims(x.rank(), 1), axes[1], c.input(1).numel()));
  const Tensor at = Where(c, Zip(c, kLess, time, lengths),
                          Sub(c, Sub(c, lengths, IntScalar(1)), time), time);
  return {Gather(c, x, SelectElements(c, x, Expand(c, at, x.shape), axes[0]))};
}

Values RunTopK(Call& c) {
  const Tensor& x = c.input(0);
  const int axis = DataAxis(c), last = x.rank() - 1;
  const int64_t k = c.Int(c.input(1));
  if (k < 0 || k > x.dim(axis))
    return c.Fail("cannot take ", k, " elements along axis ", axis, " of ", x);
  const Tensor order =
      ArgSort(c, SwapAxes(c, x, axis, last), c.Flag("largest"));
  const Tensor indices = SwapAxes(c, Slice(c, order, last, 0, k), axis, last);
  return {Gather(c, x, SelectElements(c, x, indices, axis)), indices};
}

constexpr Operator kIndexingOperators[] = {
    {"Compress", RunCompress},
    {"Gather", RunGather, Placement::kSizesOnHost},
    {"GatherElements", RunGatherElements},
    {"GatherND", RunGatherND},
    {"NonZero", RunNonZero},
    {"OneHot", RunOneHot},
    {"ReverseSequence", RunReverseSequence},
    {"ScatterElements", RunScatterElements},
    {"ScatterND", RunScatterND},
    {"TensorScatter", RunTensorScatter},
    {"TopK", RunTopK},
};

}  // namespace

Operators IndexingOperators() { return kIndexingOperators; }

}  // namespace ferry::runtime
