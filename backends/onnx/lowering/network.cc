#include <algorithm>
#include <cmath>
#include <functional>

#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// Pads the spatial axes, with `pads` in the order of Conv's.
Value* PadSpace(Emitter& e, Value* x, const Dims& pads, double fill) {
  const int64_t n = x->rank() - 2;
  Shape all(2 * x->rank(), 0), shape = x->shape();
  for (int64_t i = 0; i < n; ++i) {
    all[2 + i] = pads[i];
    all[4 + n + i] = pads[n + i];
    shape[2 + i] = shape[2 + i] + pads[i] + pads[n + i];
  }
  return e.Op("Pad", {x, e.Ints(all), e.Scalar(fill, x->dtype())},
              {x->dtype(), shape});
}

Attributes ConvAttributes(const Primitive& p) {
  Attributes attributes = {{"strides", p.args[3]},
                           {"pads", p.args[4]},
                           {"dilations", p.args[5]},
                           {"group", p.args[6]}};
  if (const auto kernel = StaticDims(SubShape(p.input(1)->shape(), 2))) {
    attributes.push_back({"kernel_shape", *kernel});
  }
  return attributes;
}

Arg ConvTranspose(Emitter& e, const Primitive& p) {
  Attributes attributes = ConvAttributes(p);
  const Dims extra = p.args[7].ints(), strides = p.args[3].ints();
  if (std::ranges::equal(extra, strides, std::less())) {
    attributes.push_back({"output_padding", extra});
    return e.Op("ConvTranspose", {p.input(), p.input(1), p.input(2)}, p.type(),
                attributes);
  }
  // ONNX Runtime wants less extra padding than the stride. Zeros after the
  // input give the same output, with some to spare.
  const int64_t n = std::ssize(extra);
  Dims zeros(2 * n, 0), pads = p.args[4].ints();
  for (int64_t i = 0; i < n; ++i) {
    zeros[n + i] = (extra[i] + strides[i] - 1) / strides[i];
    pads[n + i] += zeros[n + i] * strides[i] - extra[i];
  }
  attributes[1].arg = pads;
  return e.Op("ConvTranspose",
              {PadSpace(e, p.input(), zeros, 0), p.input(1), p.input(2)},
              p.type(), attributes);
}

Arg AveragePool(Emitter& e, const Primitive& p) {
  const Dims kernel = p.args[1].ints(), pads = p.args[3].ints();
  Attributes attributes = {
      {"kernel_shape", kernel}, {"strides", p.args[2]}, {"pads", pads}};
  if (!p.flag(4) || e.opset() < 19 || pads == Dims(pads.size(), pads[0])) {
    attributes.push_back({"count_include_pad", p.args[4]});
    return e.Op("AveragePool", {p.input()}, p.type(), attributes);
  }
  // ONNX Runtime 1.24 mixes up unequal pads when it counts them.
  const auto planes = [](const Shape& shape) {
    return Joined({shape[0] * shape[1], 1}, SubShape(shape, 2));
  };
  const Shape window = Joined({1, 1}, ShapeOf(kernel));
  const DType dtype = IsHalf(p.type().dtype) ? DType::kF32 : p.type().dtype;
  Value* share =
      e.Scalar(1 / static_cast<double>(Product(window).offset()), dtype);
  Value* means =
      e.Op("Conv",
           {e.Cast(e.Reshape(p.input(), planes(p.input()->shape())), dtype),
            e.Expand(share, window)},
           {dtype, planes(p.type().shape)}, attributes);
  return e.Reshape(e.Cast(means, p.type().dtype), p.type().shape);
}

// ONNX Runtime's MaxPool passes over NaN, and finds no index in a window of
// negative infinities. These keys have neither, and the same order.
Value* PoolingKeys(Emitter& e, Value* x) {
  if (!IsFloat(x->dtype())) return x;
  const bool wide = x->dtype() == DType::kF64;
  // The second largest numbers of their types.
  const double large = wide ? 0x1.FFFFFFFFFFFFEp1023 : 0x1.FFFFFCp127;
  const Formula keys = Formula(e, x).To(wide ? DType::kF64 : DType::kF32);
  const Formula finite =
      keys.Apply("Max", keys.Number(-large)).Apply("Min", keys.Number(large));
  return e.Where(e.Test("IsNaN", {x}), keys.Number(INFINITY).value(),
                 finite.value());
}

Arg MaxPool(Emitter& e, const Primitive& p) {
  Value* x = p.flag(5) ? PoolingKeys(e, p.input()) : p.input();
  const Shape space = SubShape(x->shape(), 2);
  const int64_t n = std::ssize(space);
  const Dims kernel = p.args[1].ints(), dilation = p.args[4].ints();
  Dims pads = p.args[3].ints(), added(2 * n, 0);
  // ONNX Runtime wants less padding than the kernel's size, even when it is
  // dilated.
  for (int64_t i = 0; i < 2 * n; ++i) {
    if (pads[i] >= kernel[i % n]) std::swap(pads[i], added[i]);
  }
  if (added != Dims(2 * n, 0)) {
    x = PadSpace(e, IsFloat(x->dtype()) ? x : e.Cast(x, DType::kF64), added,
                 -INFINITY);
  }
  Attributes attributes = {
      {"kernel_shape", kernel}, {"strides", p.args[2]}, {"pads", pads}};
  if (dilation != Dims(n, 1)) attributes.push_back({"dilations", dilation});
  std::vector<Type> types = {{x->dtype(), p.type().shape}};
  if (p.flag(5)) types.push_back(p.type(1));
  std::vector<Value*> results = e.Multi("MaxPool", {x}, types, attributes);
  if (!p.flag(5)) return e.Cast(results[0], p.type().dtype);
  // ONNX counts through the whole padded tensor, and PyTorch through one
  // channel.
  Value* rest = results[1];
  Expr stride = 1;
  results[1] = e.Int(0);
  for (int64_t i = n; i-- > 0; stride = stride * space[i]) {
    Value* size = e.Int(x->shape()[2 + i]);
    Value* place =
        e.Like("Sub", {e.Like("Mod", {rest, size}), e.Int(added[i])});
    results[1] =
        e.Like("Add", {e.Like("Mul", {place, e.Int(stride)}), results[1]});
    rest = e.Like("Div", {rest, size});
  }
  if (IsFloat(p.input()->dtype())) {
    // Of several NaNs in a window, ONNX finds the first and PyTorch the last.
    const Formula positions(
        e, e.Cast(e.Reshape(e.Range(Product(space)), space), DType::kF64));
    Value* marks = e.Where(e.Test("IsNaN", {p.input()}), positions.value(),
                           positions.Number(-1).value());
    if (added != Dims(2 * n, 0)) marks = PadSpace(e, marks, added, -1);
    const Formula last(
        e, e.Op("MaxPool", {marks}, {DType::kF64, p.type().shape}, attributes));
    results[1] =
        e.Where((last < 0).value(), results[1], last.To(DType::kI64).value());
  }
  const auto flat = [&](Value* y) {
    return e.Reshape(y, Joined(SubShape(y->shape(), 0, 2),
                               {Product(SubShape(y->shape(), 2))}));
  };
  Value* places = flat(results[1]);
  results[0] = e.Reshape(e.Op("GatherElements", {flat(p.input()), places},
                              {p.type().dtype, places->shape()}, {{"axis", 2}}),
                         p.type().shape);
  return results;
}

Arg Resize(Emitter& e, const Primitive& p) {
  const bool nearest = p.args[2].text() == "nearest";
  Attributes attributes = {
      {"mode", p.args[2]},
      {"coordinate_transformation_mode", nearest     ? "asymmetric"
                                         : p.flag(3) ? "align_corners"
                                                     : "half_pixel"}};
  if (nearest) attributes.push_back({"nearest_mode", "floor"});
  // Whole factors are exact, and need no sizes at run time.
  std::vector<double> scales;
  for (int axis = 0; axis < p.type().rank(); ++axis) {
    const auto ratio = DivideExactly(e.sizes().Simplify(p.type().shape[axis]),
                                     p.input()->shape()[axis]);
    if (ratio && ratio->is_constant())
      scales.push_back(static_cast<double>(ratio->offset()));
  }
  // Before opset 13, an input that is not used must be empty, not absent.
  Value* unused = e.opset() >= 13
                      ? nullptr
                      : e.Constant(HostTensor::Uninitialized(DType::kF32, {0}));
  if (std::ssize(scales) != p.type().rank()) {
    return e.Op("Resize", {p.input(), unused, unused, e.Ints(p.type().shape)},
                p.type(), attributes);
  }
  Value* factors = e.Constant(
      HostTensor::FromDoubles(DType::kF32, {std::ssize(scales)}, scales));
  return e.Op("Resize", {p.input(), unused, factors}, p.type(), attributes);
}

Arg Antialiased(Emitter& e, const Primitive& p) {
  if (e.opset() < 18) return p.input();
  return e.Op("Resize", {p.input(1), {}, {}, e.Ints(p.type().shape)}, p.type(),
              {{"mode", "cubic"},
               {"cubic_coeff_a", -0.5},
               {"antialias", 1},
               {"exclude_outside", 1}});
}

Arg GridSample(Emitter& e, const Primitive& p) {
  if (p.type().rank() == 5 && e.opset() < 20)
    return p.NeedsOpset(20, "of a volume ");
  if (e.opset() < 16) return p.NeedsOpset(16);
  const Arg mode =
      p.args[2].text() == "linear" && e.opset() < 20 ? "bilinear" : p.args[2];
  return e.Op("GridSample", {p.input(), p.input(1)}, p.type(),
              {{"mode", mode},
               {"padding_mode", p.args[3]},
               {"align_corners", p.args[4]}});
}

Arg Recurrent(Emitter& e, const Primitive& p) {
  const std::string_view cell = p.args[1].text();
  const Shape& state = p.input(5)->shape();
  const bool both = e.Knows(Eq(state[0], 2));
  Attributes attributes = {{"hidden_size", e.sizes().Simplify(state[2])},
                           {"direction", both ? "bidirectional" : "forward"}};
  if (cell == "gru") attributes.push_back({"linear_before_reset", 1});
  if (cell == "relu")
    attributes.push_back(
        {"activations", std::vector<Arg>(both ? 2 : 1, "Relu")});
  std::vector<Type> types = {p.type(0), p.type(1)};
  if (cell == "lstm") types.push_back(p.type(2));
  return e.Multi(cell == "lstm"  ? "LSTM"
                 : cell == "gru" ? "GRU"
                                 : "RNN",
                 {p.input(), p.input(2), p.input(3), p.input(4),
                  p.input(7) ? e.Cast(p.input(7), DType::kI32) : nullptr,
                  p.input(5), p.input(6)},
                 types, attributes);
}

constexpr Lowering kLowerings[] = {
    {"ferry::antialiased", Antialiased},
    {"ferry::avg_pool", AveragePool},
    {"ferry::conv",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Conv", {p.input(), p.input(1), p.input(2)}, p.type(),
                   ConvAttributes(p));
     }},
    {"ferry::conv_transpose", ConvTranspose},
    {"ferry::grid_sample", GridSample},
    {"ferry::linear",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Multi("Gemm", p.args, {p.type()}, {{"transB", 1}})[0];
     }},
    {"ferry::matmul",
     [](Emitter& e, const Primitive& p) -> Arg {
       return MatMul(e, p.input(0), p.input(1), p.type().shape);
     }},
    {"ferry::max_pool", MaxPool},
    {"ferry::recurrent", Recurrent},
    {"ferry::resize", Resize},
};

}  // namespace

// ONNX Runtime 1.24 fuses a Transpose with the product even for f64, where the
// fused operator has no kernel.
Value* MatMul(Emitter& e, Value* a, Value* b, const Shape& shape) {
  const auto kept_apart = [&](Value* x) {
    return x->dtype() != DType::kF64 || x->constant() != nullptr ? x
                                                                 : e.Apart(x);
  };
  return e.Op("MatMul", {kept_apart(a), kept_apart(b)}, {a->dtype(), shape});
}

std::span<const Lowering> NetworkLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
