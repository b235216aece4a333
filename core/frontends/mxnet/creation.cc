// Operators that make arrays from numbers, from shapes and from chance.

#include <algorithm>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// Outside numpy mode, a size of 0 is one that MXNet infers from later nodes. It
// becomes a 1 here, which the reader lets only those nodes see that broadcast.
Results Filled(const Call& c, double value) {
  Dims shape = c.ints("shape");
  std::ranges::replace(shape, 0, 1);
  return c.emitter().Full(ShapeOf(shape), value, c.dtype(DType::kF32));
}

// start, start + step, ..., each `repeat` times.
Array Steps(const Call& c, const Expr& count, DType dtype) {
  Array index = c.emitter().Iota(count);
  if (c.integer("repeat", 1) < 1) return c.Refuse("repeat");
  if (c.integer("repeat", 1) > 1)
    index = index.Call("floor_divide", {c.integer("repeat")});
  const double start = c.real("start", 0), step = c.real("step", 1);
  if (start == 0 && step == 1) return index.To(dtype);
  return (index.To(DType::kF64) * step + start).To(dtype);
}

Results Arange(const Call& c) {
  if (c.flag("infer_range")) return c.Refuse("infer_range");
  const DType dtype = c.dtype(DType::kF32);
  const double start = c.has("stop") ? c.real("start") : 0,
               step = c.real("step", 1);
  const double stop = c.real(c.has("stop") ? "stop" : "start");
  const int64_t repeat = c.integer("repeat", 1);
  const Array values =
      c.emitter().Call("arange", {start, stop, step}, {{"dtype", dtype}});
  return values.Unsqueeze(1).Call("expand", {Dims{-1, repeat}}).Call("flatten");
}

Results ArangeLike(const Call& c) {
  const Shape shape =
      c.has("axis") ? Shape{c[0].size(c.integer("axis"))} : c[0].shape();
  return Steps(c, Product(shape), c[0].dtype()).Reshape(shape);
}

Results Eye(const Call& c) {
  const int64_t rows = c.integer("N"), columns = c.integer("M", 0);
  const Array row = c.emitter().Iota(rows).Unsqueeze(1) + c.integer("k", 0);
  return row.Call("eq", {c.emitter().Iota(columns > 0 ? columns : rows)})
      .To(c.dtype(DType::kF32));
}

Array Vector(const Call& c, const Shape& sizes) {
  std::vector<Array> parts;
  for (const Expr& size : sizes)
    parts.push_back(c.emitter().Full({1}, size, DType::kI64));
  return parts.empty() ? c.emitter().Iota(0) : Cat(parts, 0);
}

Array Noise(const Call& c, std::string_view op) {
  const bool like = c.count() > 0;
  return c.emitter().Call(
      op, {like ? c[0].shape() : ShapeOf(c.ints("shape"))},
      {{"dtype", like ? c[0].dtype() : c.dtype(DType::kF32)}});
}

Results Uniform(const Call& c) {
  return Noise(c, "rand") * (c.real("high", 1) - c.real("low", 0)) +
         c.real("low", 0);
}

Results Normal(const Call& c) {
  return Noise(c, "randn") * c.real("scale", 1) + c.real("loc", 0);
}

// A draw is the number of cumulative probabilities below a uniform one.
Results Multinomial(const Call& c) {
  const Array p = c[0];
  const Shape draws = ShapeOf(c.ints("shape")),
              rows = WithoutAxis(p.shape(), p.Axis(-1));
  const Array noise = c.emitter().Call(
      "rand", {Joined(rows, {Product(draws), 1})}, {{"dtype", p.dtype()}});
  const Array index = (p.Call("cumsum", {-1}).Unsqueeze(-2) < noise)
                          .Call("sum", {-1})
                          .Call("clamp", {Arg(), p.size(-1) - 1});
  const Shape shape = Joined(rows, draws);
  return std::vector{index.Reshape(shape).To(c.dtype(DType::kI32)),
                     p.Call("gather", {-1, index}).Call("log").Reshape(shape)};
}

constexpr Operator kCreationOperators[] = {
    {"_zeros|_zeros_without_dtype", [](const Call& c) { return Filled(c, 0); }},
    {"_ones", [](const Call& c) { return Filled(c, 1); }},
    {"_full", [](const Call& c) { return Filled(c, c.real("value")); }},
    {"_arange", Arange},
    {"_contrib_arange_like", ArangeLike},
    {"_eye", Eye},
    {"shape_array",
     [](const Call& c) -> Results { return Vector(c, c[0].shape()); }},
    {"size_array",
     [](const Call& c) -> Results {
       return Vector(c, {Product(c[0].shape())});
     }},
    {"_random_uniform|_random_uniform_like|uniform|random_uniform", Uniform},
    {"_random_normal|_random_normal_like|normal|random_normal", Normal},
    {"_sample_multinomial|sample_multinomial", Multinomial},
};

}  // namespace

std::span<const Operator> CreationOperators() { return kCreationOperators; }

}  // namespace ferry::mxnet
