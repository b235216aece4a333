// Operators that make tensors from numbers.
#include <cmath>
#include <functional>
#include <numbers>

#include "ferry/core/ops/families.h"
#include "ferry/core/ops/promotion.h"

namespace ferry::ops {
namespace {

Val Filled(const Call& c, const Arg& fill, DType fallback) {
  const bool like = c.has("self");
  const Shape shape = c.has("size") ? c.sizes("size") : c.self().shape();
  const Val filled = c.builder().Full(
      shape, fill, c.dtype(like ? c.self().dtype() : fallback));
  if (c.has("stride") || c.has("physical_layout"))
    return filled.Call("ferry::copy", {"unknown"});
  if (c.has("memory_format") && c.text("memory_format") != "preserve")
    return filled.Call("ferry::copy", {c.text("memory_format")});
  if (c.has("size") || filled.rank() < 2 || IsComplex(filled.dtype()) ||
      IsComplex(c.self().dtype())) {
    return filled;
  }
  return filled.Call("ferry::copy", {"preserve", c.self()});
}

// The contents of an empty tensor are unspecified, so zeros will do.
Val Zeros(const Call& c) { return Filled(c, 0, DType::kF32); }
Val Ones(const Call& c) { return Filled(c, 1, DType::kF32); }

Val Full(const Call& c) {
  const Arg& fill = c.arg("fill_value");
  return Filled(c, fill, CommonType({&fill, 1}));
}

Val Arange(const Call& c) {
  Builder& b = c.builder();
  const Arg start = c.has("start") ? c.arg("start") : 0;
  const Arg step = c.has("step") ? c.arg("step") : 1;
  const Arg& end = c.arg("end");
  const bool real = IsFloat(NumberType(start)) || IsFloat(NumberType(end)) ||
                    IsFloat(NumberType(step));
  const DType dtype = c.dtype(real ? DType::kF32 : DType::kI64);
  const auto integer = [&](const Arg& bound) {
    return bound.value() ? b.SizeFrom(b.ValueOf(bound)) : bound.expr();
  };
  const DType wide = real ? DType::kF64 : DType::kI64;
  Expr count;
  if (!real) {
    count = CeilDiv(integer(end) - integer(start), integer(step));
  } else if (start.AsDouble() && end.AsDouble() && step.AsDouble()) {
    const double steps =
        (*end.AsDouble() - *start.AsDouble()) / *step.AsDouble();
    if (!(steps >= 0 && steps < 0x1p60))
      return c.Fail("the bounds do not fit the step");
    count = static_cast<int64_t>(std::ceil(steps));
  } else {
    count = b.SizeFrom(((b.Tensor(end, wide) - start) / step).Call("ceil"),
                       "steps");
  }
  Val values = b.Iota(count, wide);
  if (step.AsDouble() != 1) values = values * b.Tensor(step, wide);
  if (start.AsDouble() != 0) values = values + b.Tensor(start, wide);
  return values.To(dtype);
}

Val Linspace(const Call& c) {
  Builder& b = c.builder();
  const Expr steps = c.size("steps");
  const DType dtype = c.dtype(DType::kF32);
  const auto bound = [&](const char* name) {
    return b.Tensor(c.arg(name), IsFloat(dtype) ? DType::kF64 : dtype)
        .To(DType::kF64);
  };
  const Val start = bound("start"), end = bound("end");
  const Val index = b.Iota(steps, DType::kF64),
            step = (end - start) / Max(steps - 1, 1);
  // Each half counts from its own end, so that both ends are exact.
  const Val values =
      Where(index < Max(FloorDiv(steps, 2), 1), start + index * step,
            end - (steps - 1 - index) * step);
  return (c.has("base") ? Power(c.arg("base"), values) : values).To(dtype);
}

Val Eye(const Call& c) {
  Builder& b = c.builder();
  return Equal(b.Iota(c.size("n")).Unsqueeze(1),
               b.Iota(c.size("m", c.size("n"))))
      .To(c.dtype(DType::kF32));
}

// The row and the column of each element of a triangle.
Val TriangleIndices(const Call& c, bool upper) {
  Builder& b = c.builder();
  const Expr rows = c.size("row"), columns = c.size("col"),
             offset = c.size("offset");
  // The count of those on and below a diagonal, as differences of triangles.
  const auto lower = [&](const Expr& diagonal) {
    const auto triangle = [](const Expr& side) {
      return Max(side, 0) * (Max(side, 0) + 1);
    };
    return FloorDiv(triangle(rows + diagonal) - triangle(diagonal) -
                        triangle(rows + diagonal - columns) +
                        triangle(diagonal - columns),
                    2);
  };
  const Expr count = upper ? rows * columns - lower(offset - 1) : lower(offset);
  const Val above = b.Iota(columns) - b.Iota(rows).Unsqueeze(1);
  return (upper ? above >= offset : above <= offset)
      .Call("nonzero_static", {count})
      .Transpose(0, 1)
      .To(c.dtype(DType::kI64));
}

// `shape` gives the window at places from -1 to 1.
Val WindowFunction(const Call& c, const std::function<Val(const Val&)>& shape) {
  const Expr length = c.size("window_length");
  const Expr period = Max(c.flag("periodic") ? length : length - 1, 1);
  const Val window =
      shape(c.builder().Iota(length, DType::kF64) * 2 / period - 1);
  return Where(c.builder().ValueOf(Eq(length, 1)), 1, window)
      .To(c.dtype(DType::kF32));
}

Val CosineWindow(const Call& c, double alpha, double beta, double gamma = 0) {
  return WindowFunction(c, [=](const Val& x) {
    const Val angle = x * std::numbers::pi,
              y = alpha + beta * angle.Call("cos");
    return gamma == 0 ? y : y + gamma * (2 * angle).Call("cos");
  });
}

Val KaiserWindow(const Call& c) {
  const Val beta = c.builder().Tensor(c.arg("beta"), DType::kF64);
  return WindowFunction(c, [&](const Val& x) {
    return (beta * Sqrt(1 - x * x)).Call("i0") / beta.Call("i0");
  });
}

constexpr OpDef kCreationOps[] = {
    Composite("zeros|empty(int[] size, *, ScalarType? dtype=None, ...)",
              "[2,3]; [0], dtype=bool", Zeros),
    Composite("ones(int[] size, *, ScalarType? dtype=None, ...)",
              "[2], dtype=i32", Ones),
    Composite(
        "full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, ...)",
        "[2], 3; [2], 0.5; [], True", Full),
    Composite(
        "zeros_like|empty_like(Tensor self, *, ScalarType? dtype=None, ...)",
        "i64[2,3]", Zeros),
    Composite("ones_like(Tensor self, *, ScalarType? dtype=None, ...)",
              "f32[2], dtype=bf16", Ones),
    Composite("full_like(Tensor self, Scalar fill_value, *, "
              "ScalarType? dtype=None, ...)",
              "i64[2], 2.5", Full),
    Composite("new_zeros|new_empty(Tensor self, int[] size, *, "
              "ScalarType? dtype=None, ...)",
              "i64[2], [3]", Zeros),
    Composite(
        "new_ones(Tensor self, int[] size, *, ScalarType? dtype=None, ...)",
        "f16[2], [1,2]", Ones),
    Composite("new_full(Tensor self, int[] size, Scalar fill_value, *, "
              "ScalarType? dtype=None, ...)",
              "f32[2], [3], -inf", Full),
    Composite("scalar_tensor(Scalar s, *, ScalarType? dtype=None, ...)", "3",
              [](const Call& c) {
                return c.builder().Tensor(c.arg("s"), c.dtype(DType::kF32));
              }),
    Composite("arange(Scalar end, *, ScalarType? dtype=None, ...)",
              "4; 2.5; 3, dtype=f16", Arange),
    Composite("arange(Scalar start, Scalar end, Scalar step=1, *, "
              "ScalarType? dtype=None, ...)",
              "5, -2, -3; 0, 1, 0.3", Arange),
    Composite("linspace(Scalar start, Scalar end, int steps, *, "
              "ScalarType? dtype=None, ...)",
              "-1, 2, 5; 3, 4, 1; f32[], 4, 3", Linspace),
    Composite(
        "logspace(Scalar start, Scalar end, int steps, float base=10.0, *, "
        "ScalarType? dtype=None, ...)",
        "-1, 2, 4, 2.0", Linspace),
    Composite("eye(int n, int? m=None, *, ScalarType? dtype=None, ...)",
              "2; 2, 3", Eye),
    Composite("hann_window(int window_length, bool periodic=True, *, "
              "ScalarType? dtype=None, ...)",
              "6; 5, False; 1",
              [](const Call& c) { return CosineWindow(c, 0.5, 0.5); }),
    Composite("hamming_window(int window_length, bool periodic=True, "
              "float alpha=0.54, float beta=0.46, *, ScalarType? dtype=None, "
              "...)",
              "6",
              [](const Call& c) {
                return CosineWindow(c, c.real("alpha"), c.real("beta"));
              }),
    Composite("blackman_window(int window_length, bool periodic=True, *, "
              "ScalarType? dtype=None, ...)",
              "6",
              [](const Call& c) { return CosineWindow(c, 0.42, 0.5, 0.08); }),
    Composite("bartlett_window(int window_length, bool periodic=True, *, "
              "ScalarType? dtype=None, ...)",
              "5, False",
              [](const Call& c) {
                return WindowFunction(c,
                                      [](const Val& x) { return 1 - Abs(x); });
              }),
    Composite("kaiser_window(int window_length, bool periodic=True, "
              "float beta=12.0, *, ScalarType? dtype=None, ...)",
              "6, True, 3.0", KaiserWindow),
    Composite("tril_indices(int row, int col, int offset=0, *, "
              "ScalarType? dtype=None, ...)",
              "3, 2; 2, 4, 1; 4, 3, -2",
              [](const Call& c) { return TriangleIndices(c, false); }),
    Composite("triu_indices(int row, int col, int offset=0, *, "
              "ScalarType? dtype=None, ...)",
              "3, 3, 1; 2, 3, -5",
              [](const Call& c) { return TriangleIndices(c, true); }),
    Composite("empty_strided(int[] size, int[] stride, *, "
              "ScalarType? dtype=None, ...)",
              "[0,2], [2,1]", Zeros),
    Composite("empty_permuted(int[] size, int[] physical_layout, *, "
              "ScalarType? dtype=None, ...)",
              "[0,2], [1,0]", Zeros),
    Composite("new_empty_strided(Tensor self, int[] size, int[] stride, *, "
              "ScalarType? dtype=None, ...)",
              "i64[2], [0], [1]", Zeros),
};

}  // namespace

std::span<const OpDef> CreationOps() { return kCreationOps; }

}  // namespace ferry::ops
