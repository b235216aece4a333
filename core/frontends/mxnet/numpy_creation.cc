// The operators that make arrays and that only the NumPy interface has.

#include <numbers>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

Results Identity(const Call& c) {
  const Array index = c.emitter().Iota(c.ints("shape", 2, 0)[0]);
  return index.Unsqueeze(1).Call("eq", {index}).To(c.dtype(DType::kF32));
}

Results GridIndices(const Call& c) {
  constexpr size_t kMaxAxes = 32;
  const Shape shape = ShapeOf(c.ints("dimensions"));
  if (shape.empty() || shape.size() > kMaxAxes) return c.Refuse("dimensions");
  std::vector<Array> grids;
  grids.reserve(shape.size());
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    grids.push_back(c.emitter()
                        .Iota(shape[axis], c.dtype(DType::kI32))
                        .Along(axis, std::ssize(shape))
                        .Call("expand", {shape}));
  }
  return c.emitter().Call("stack", {grids});
}

// constant - first * cos(angle) + second * cos(2 * angle), over one turn.
Results CosineWindow(const Call& c, double constant, double first,
                     double second = 0) {
  const int64_t count = c.integer("M");
  const DType dtype = c.dtype(DType::kF32);
  if (count == 1) return c.emitter().Full({1}, 1, dtype);
  const Array angle = c.emitter().Iota(count, DType::kF64) *
                      (2 * std::numbers::pi / (count - 1));
  const Array ripple = (angle * 2).Call("cos") * second + constant;
  return (ripple - angle.Call("cos") * first).To(dtype);
}

// A parameter that is no attribute is the next input.
Results Draw(const Call& c, std::string_view first_name,
             std::string_view second_name) {
  const DType dtype = c.dtype(DType::kF32);
  size_t next = 0;
  const auto parameter = [&](std::string_view name) {
    return c.has(name) ? c.emitter().Full({}, c.real(name), dtype)
                       : c[next++].To(dtype);
  };
  const Array offset = parameter(first_name), second = parameter(second_name);
  const Array span = second - offset;
  const bool uniform = c.stem() == "uniform";
  const Array noise =
      c.emitter().Call(uniform ? "rand" : "randn",
                       {c.has("size") ? ShapeOf(c.ints("size")) : span.shape()},
                       {{"dtype", dtype}});
  return noise * (uniform ? span : second) + offset;
}

constexpr Operator kNumpyCreationOperators[] = {
    {"_npi_full_like",
     [](const Call& c) -> Results {
       return c.emitter().Full(c[0].shape(), c.real("fill_value"),
                               c.dtype(c[0].dtype()));
     }},
    {"_npi_identity", Identity},
    {"_npi_indices", GridIndices},
    {"_npi_hanning", [](const Call& c) { return CosineWindow(c, 0.5, 0.5); }},
    {"_npi_hamming", [](const Call& c) { return CosineWindow(c, 0.54, 0.46); }},
    {"_npi_blackman",
     [](const Call& c) { return CosineWindow(c, 0.42, 0.5, 0.08); }},
    {"_npi_uniform", [](const Call& c) { return Draw(c, "low", "high"); }},
    {"_npi_normal", [](const Call& c) { return Draw(c, "loc", "scale"); }},
};

}  // namespace

std::span<const Operator> NumpyCreationOperators() {
  return kNumpyCreationOperators;
}

}  // namespace ferry::mxnet
