#include "ferry/runtime/ops/algebra.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ferry/runtime/device/packed_weight.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/epilogue.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/packed_forms.h"

namespace ferry::runtime {
namespace {

Tensor IdentityOf(BinaryOp op, DType dtype) {
  if (op == BinaryOp::kAdd || op == BinaryOp::kMul)
    return IntScalar(op == BinaryOp::kMul ? 1 : 0);
  const bool lowest = op == BinaryOp::kMax;
  if (IsFloat(dtype)) return Scalar(DType::kF32, lowest ? -INFINITY : INFINITY);
  if (lowest) return IntScalar(LowestInteger(dtype));
  return IntScalar(dtype == DType::kU64 ? -1 : HighestInteger(dtype));
}

kernels::Matrix MatrixOf(Compute& c, const Tensor& x, bool transposed) {
  return {c.View(x), transposed ? 1 : x.dim(-1), transposed ? x.dim(-1) : 1};
}

// The strides between the matrices of `x`.
Dims BatchStrides(Compute& c, const Tensor& x, const Dims& batch) {
  // An empty tensor has no memory to step through.
  if (x.numel() == 0) return Dims(batch.size(), 0);
  const Dims whole = Joined(batch, {x.dim(-2), x.dim(-1)});
  return Part(BroadcastStrides(c, x.shape, whole), 0, std::ssize(batch));
}

}  // namespace

Tensor Scalar(DType dtype, double value) {
  return Tensor::FromHost(HostTensor::FromDoubles(dtype, {}, {&value, 1}));
}
Tensor IntScalar(int64_t value) { return IntVector({value}).Reshaped({}); }
Tensor IntVector(const Dims& values) {
  return Tensor::FromHost(
      HostTensor::FromInts(DType::kI64, {std::ssize(values)}, values));
}

Dims AxisRange(int begin, int end) {
  Dims axes;
  for (int axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Tensor Iota(Compute& c, int64_t count, int trailing) {
  Tensor out =
      c.New(DType::kI64, Joined({count}, Dims(std::max(trailing, 0), 1)));
  c.Launch(kernels::Iota{count, c.View(out)});
  return out;
}

Tensor Cast(Compute& c, const Tensor& x, DType dtype, bool saturate,
            kernels::Rounding rounding) {
  if (x.dtype == dtype || !x.present()) return x;
  Tensor out = c.New(dtype, x.shape);
  c.Launch(
      kernels::Cast{out.numel(), c.View(x), c.View(out), saturate, rounding});
  return out;
}

Tensor Widen(Compute& c, const Tensor& x) {
  if (SizeOf(x.dtype) == 8) return x;
  return Cast(c, x, IsFloat(x.dtype) ? DType::kF32 : DType::kI64);
}

Tensor Map(Compute& c, const kernels::UnaryFunction& function,
           const Tensor& x) {
  const bool tests =
      function.op == UnaryOp::kIsInf || function.op == UnaryOp::kIsNaN;
  const Tensor in = IsArithmetic(x.dtype) ? x : Widen(c, x);
  Tensor out = c.NewOrReused(tests ? DType::kBool : in.dtype, x.shape);
  c.Launch(kernels::Unary{out.numel(), function, c.View(in), c.View(out)});
  return out;
}

Tensor Zip(Compute& c, BinaryOp op, const Tensor& a, const Tensor& b) {
  Tensor out = c.NewOrReused(op >= BinaryOp::kEqual ? DType::kBool : a.dtype,
                             Broadcast(c, a.shape, b.shape));
  const Tensor fault =
      kernels::Divides(op) && !IsFloat(a.dtype) ? c.NewFault() : Tensor();
  const kernels::View left = c.View(a);
  const bool mixed = IsFloat(b.dtype) && !IsFloat(a.dtype);
  c.Launch(
      kernels::Binary{out.numel(),
                      op,
                      mixed ? kernels::Number::kDouble : left.number,
                      MakeLayout<2>(c, out.shape,
                                    {BroadcastStrides(c, a.shape, out.shape),
                                     BroadcastStrides(c, b.shape, out.shape)}),
                      left,
                      c.View(b),
                      c.View(out),
                      {c.View(fault)}});
  if (c.Raised(fault)) return c.Fail("an integer is divided by zero");
  return out;
}

Tensor Affine(Compute& c, const Tensor& x, double scale, double shift) {
  return scale == 1 && shift == 0 ? x
                                  : Map(c, {UnaryOp::kAffine, scale, shift}, x);
}

Tensor Clamp(Compute& c, const Tensor& x, const Tensor& low,
             const Tensor& high) {
  Tensor raised = low.present() ? Zip(c, BinaryOp::kMax, x, low) : x;
  if (!high.present()) return raised;
  if (low.present()) c.Reuse(raised);
  return Zip(c, BinaryOp::kMin, raised, high);
}

Tensor Where(Compute& c, const Tensor& condition, const Tensor& chosen,
             const Tensor& otherwise) {
  Tensor out = c.New(chosen.dtype,
                     Broadcast(c, condition.shape,
                               Broadcast(c, chosen.shape, otherwise.shape)));
  const auto strides = [&](const Tensor& x) {
    return BroadcastStrides(c, x.shape, out.shape);
  };
  c.Launch(kernels::Select{
      out.numel(),
      MakeLayout<3>(c, out.shape,
                    {strides(condition), strides(chosen), strides(otherwise)}),
      c.View(condition), c.View(chosen), c.View(otherwise), c.View(out)});
  return out;
}

Tensor Reduce(Compute& c, BinaryOp op, const Tensor& x, Dims axes, bool mean) {
  if (!c.ok() || axes.empty()) return x;
  std::ranges::sort(axes);
  Dims shape = x.shape, kept;
  for (const int64_t axis : axes) shape = Replaced(shape, axis, 1);
  Tensor out = c.New(x.dtype, shape), in = x;
  int begin = axes.front(), end = axes.back() + 1;
  if (end - begin != std::ssize(axes)) {  // Bring the axes together.
    std::ranges::set_difference(AxisRange(0, x.rank()), axes,
                                std::back_inserter(kept));
    in = Transpose(c, x, Joined(kept, axes));
    begin = std::ssize(kept);
    end = x.rank();
  }
  const kernels::Rows rows = {out.numel(), in.Volume(begin, end),
                              in.Volume(end, in.rank())};
  c.Launch(kernels::Reduce{rows, op, mean, c.View(in),
                           c.View(IdentityOf(op, x.dtype)), c.View(out)});
  return out;
}

Tensor ArgReduce(Compute& c, const Tensor& x, int axis, bool largest,
                 bool last) {
  if (x.dim(axis) == 0) return c.Fail("axis ", axis, " of ", x, " is empty");
  Tensor out = c.New(DType::kI64, Replaced(x.shape, axis, 1));
  c.Launch(kernels::ArgReduce{RowsAlong(x, axis), largest, last, c.View(x),
                              c.View(out)});
  return out;
}

Tensor Softmax(Compute& c, const Tensor& x, int axis, bool logarithm) {
  if (x.numel() == 0) return x;
  Tensor out = c.NewOrReused(x.dtype, x.shape);
  c.Launch(
      kernels::Softmax{RowsAlong(x, axis), logarithm, c.View(x), c.View(out)});
  return out;
}

Tensor ArgSort(Compute& c, const Tensor& x, bool descending) {
  const int64_t length = x.dim(-1);
  Tensor order = Expand(c, Iota(c, length), x.shape);
  for (int64_t run = 1; run < length; run *= 2) {
    Tensor merged = c.New(DType::kI64, x.shape);
    c.Launch(kernels::Merge{x.numel(), length, run, descending, c.View(x),
                            c.View(order), c.View(merged)});
    order = std::move(merged);
  }
  return order;
}

Tensor FlatNonZero(Compute& c, const Tensor& x) {
  const int64_t count = x.numel();
  if (count == 0) return c.New(DType::kI64, {0});
  const Tensor flags = Cast(c, x, DType::kBool),
               totals = c.New(DType::kI64, {count});
  c.Launch(kernels::Scan{{1, count, 1},
                         BinaryOp::kAdd,
                         false,
                         false,
                         c.View(flags),
                         c.View(totals)});
  Tensor out = c.New(DType::kI64, {c.Int(Slice(c, totals, 0, count - 1, 1))});
  c.Launch(kernels::Compact{count, c.View(flags), c.View(totals), c.View(out)});
  return out;
}

Tensor MatMul(Compute& c, const Tensor& a, const Tensor& b,
              const ProductOptions& options) {
  if (const Tensor* matrix = TransposedMatrices(b);
      matrix != nullptr && options.window == nullptr) {
    ProductOptions flipped = options;
    flipped.transpose_b = !options.transpose_b;
    return MatMul(c, a, *matrix, flipped);
  }
  const Tensor left = Widen(c, a), right = Widen(c, b),
               bias = Widen(c, options.bias);
  kernels::Product product = {.rows = a.dim(options.transpose_a ? -1 : -2),
                              .columns = b.dim(options.transpose_b ? -2 : -1),
                              .depth = b.dim(options.transpose_b ? -1 : -2)};
  product.has_pixel_columns = options.has_pixel_columns;
  if (options.window != nullptr) {
    product.convolves = true;
    product.window = *options.window;
    product.columns = kernels::Volume(product.window.places);
    product.depth =
        CheckedProduct(product.depth, kernels::Volume(product.window.taps));
  }
  if (a.rank() < 2 || b.rank() < 2 ||
      a.dim(options.transpose_a ? -2 : -1) != product.depth) {
    return c.Fail("cannot multiply ", a,
                  options.transpose_a ? " transposed" : "", " by ", b,
                  options.transpose_b ? " transposed" : "");
  }
  const Dims batch = Broadcast(c, Part(a.shape, 0, a.rank() - 2),
                               Part(b.shape, 0, b.rank() - 2));
  Tensor out = c.New(options.of_bytes ? DType::kI32 : left.dtype,
                     Joined(batch, {product.rows, product.columns}));
  const Dims bias_strides = BroadcastStrides(c, bias.shape, out.shape);
  if (!c.ok()) return {};
  product.batches = out.Volume(0, out.rank() - 2);
  product.batch = MakeLayout<3>(
      c, batch,
      {BatchStrides(c, a, batch), BatchStrides(c, b, batch), bias_strides});
  product.a = MatrixOf(c, left, options.transpose_a);
  if (const Deferred* codes = DeferredMatrix(right);
      codes != nullptr && !product.convolves && left.dtype == DType::kF32) {
    product.quantized = &*codes->matrix;
    product.quantized_is_transposed = codes->transposed != options.transpose_b;
    product.b.column_stride = 1;
  } else {
    product.b = MatrixOf(c, right, options.transpose_b);
  }
  product.bias = {c.View(bias), bias_strides[batch.size()],
                  bias_strides.back()};
  product.out = c.View(out);
  kernels::Epilogue epilogue;
  if (options.epilogue != nullptr && a.dtype == DType::kF32) {
    epilogue = options.epilogue->Take(
        c, options.final_shape.empty() ? out.shape : options.final_shape,
        product.columns);
    product.epilogue = &epilogue;
  }
  const Tensor& weight = product.has_pixel_columns ? left : right;
  if (c.on_host() && weight.Volume(0, weight.rank() - 2) == 1)
    product.packed = PackedWeightFor(weight, product);
  const bool was_unpacked =
      product.packed != nullptr && product.packed->bytes.size() == 0;
  c.Launch(product);
  if (was_unpacked && product.packed->bytes.size() > 0) Evict(weight);
  return out;
}

Tensor NumpyMatMul(Compute& c, const Tensor& a, const Tensor& b,
                   ProductOptions options) {
  if (a.rank() == 0 || b.rank() == 0)
    return c.Fail("cannot multiply ", a, " by ", b);
  const Tensor right = b.rank() == 1 ? b.Reshaped({b.numel(), 1}) : b;
  // Against a single matrix, all of `a` is one tall matrix.
  const bool folds = right.rank() == 2;
  const Tensor left = folds || a.rank() == 1
                          ? a.Reshaped({a.Volume(0, a.rank() - 1), a.dim(-1)})
                          : a;
  if (a.dim(-1) != right.dim(-2))
    return c.Fail("cannot multiply ", a, " by ", b);
  if (a.rank() == 1 || b.rank() == 1) options.epilogue = nullptr;
  if (folds)
    options.final_shape =
        Joined(Part(a.shape, 0, a.rank() - 1), Part(b.shape, 1));
  const Tensor out = MatMul(c, left, right, options);
  if (folds) return out.Reshaped(options.final_shape);
  return a.rank() == 1 ? out.Reshaped(Erased(out.shape, out.rank() - 2)) : out;
}

}  // namespace ferry::runtime
