// Operators that make arrays from numbers, from shapes and from chance.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// A size that MXNet infers from later nodes becomes a 1 here, which the reader
// lets only those nodes see that broadcast.
Results Filled(const Call& c, double value) {
  Dims shape = c.ints("shape");
  std::ranges::replace(shape, c.open_size(), 1);
  return c.emitter().Full(ShapeOf(shape), value, c.dtype(DType::kF32));
}

// MXNet 2 has an attribute for each kind of number, and one that says which.
double TypedNumber(const Call& c, std::string_view before,
                   std::string_view after) {
  constexpr std::string_view kKinds[] = {"int", "uint", "double"};
  const int64_t kind = c.integer("value_type");
  if (kind < 0 || kind > 2) c.Refuse("value_type");
  return c.real(
      absl::StrCat(before, kKinds[std::clamp<int64_t>(kind, 0, 2)], after));
}

Results Full(const Call& c) {
  return Filled(
      c, c.has("value_type") ? TypedNumber(c, "", "_value") : c.real("value"));
}

// In f64.
Array EvenlySpaced(const Call& c) {
  const bool typed = c.has("value_type");
  const double start = typed ? TypedNumber(c, "start_", "") : c.real("start"),
               stop = typed ? TypedNumber(c, "stop_", "") : c.real("stop");
  const int64_t count = c.integer("num"),
                steps = count - (c.flag("endpoint", true) ? 1 : 0);
  return c.emitter().Iota(count, DType::kF64) *
             (steps > 0 ? (stop - start) / steps : 0) +
         start;
}

Results LogSpace(const Call& c) {
  return c.emitter()
      .Call("pow", {c.real("base", 10), EvenlySpaced(c)})
      .To(c.dtype(DType::kF32));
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
  const int64_t rows = c.integer("N"), columns = c.integer("M", rows);
  const Array row = c.emitter().Iota(rows).Unsqueeze(1) + c.integer("k", 0);
  const Array column =
      c.emitter().Iota(columns == 0 && !c.is_numpy() ? rows : columns);
  return row.Call(c.stem() == "tri" ? "ge" : "eq", {column})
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
  if (c.count() > 1) return c.Unsupported("drawing counts");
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
    {"_zeros|_zeros_without_dtype|_npi_zeros",
     [](const Call& c) { return Filled(c, 0); }},
    {"_ones|_npi_ones", [](const Call& c) { return Filled(c, 1); }},
    {"_full|_npi_full", Full},
    {"_arange|_npi_arange", Arange},
    {"_linspace|_npi_linspace",
     [](const Call& c) -> Results {
       return EvenlySpaced(c).To(c.dtype(DType::kF32));
     }},
    {"_npi_logspace", LogSpace},
    {"_contrib_arange_like", ArangeLike},
    {"_eye|_npi_eye|_npi_tri", Eye},
    {"shape_array",
     [](const Call& c) -> Results { return Vector(c, c[0].shape()); }},
    {"size_array",
     [](const Call& c) -> Results {
       return Vector(c, {Product(c[0].shape())});
     }},
    {"_random_uniform|_random_uniform_like|uniform|random_uniform", Uniform},
    {"_random_normal|_random_normal_like|normal|random_normal", Normal},
    {"_sample_multinomial|sample_multinomial|_sample_categorical", Multinomial},
};

}  // namespace

std::span<const Operator> CreationOperators() { return kCreationOperators; }

}  // namespace ferry::mxnet
