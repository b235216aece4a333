#include <cmath>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

Attributes ConvAttributes(const Primitive& p) {
  Attributes attributes = {{"strides", p.arg("stride")},
                           {"pads", p.arg("pads")},
                           {"dilations", p.arg("dilation")},
                           {"group", p.arg("groups")}};
  if (const auto kernel =
          StaticDims(SubShape(p.tensor("weight")->shape(), 2))) {
    attributes.push_back({"kernel_shape", *kernel});
  }
  return attributes;
}

Arg ConvTranspose(Emitter& e, const Primitive& p) {
  return e.Op(
      kConvTranspose, {p.self(), p.tensor("weight"), p.tensor("bias")},
      p.type(),
      WithAttribute(ConvAttributes(p), "output_padding", p.arg("extra")));
}

Attributes PoolAttributes(const Primitive& p) {
  return {{"kernel_shape", p.arg("kernel")},
          {"strides", p.arg("stride")},
          {"pads", p.arg("pads")}};
}

Arg AveragePool(Emitter& e, const Primitive& p) {
  return e.Op(kAveragePool, {p.self()}, p.type(),
              WithAttribute(PoolAttributes(p), "count_include_pad",
                            p.arg("count_pads")));
}

// ONNX does not say which index MaxPool gives for a window with NaN, or of
// negative infinities. These keys have neither, and the same order.
Value* PoolingKeys(Emitter& e, Value* x) {
  if (!IsFloat(x->dtype())) return x;
  const bool wide = x->dtype() == DType::kF64;
  // The second largest numbers of their types.
  const double large = wide ? 0x1.FFFFFFFFFFFFEp1023 : 0x1.FFFFFCp127;
  const Formula keys = Formula(e, x).To(wide ? DType::kF64 : DType::kF32);
  const Formula finite =
      keys.Apply(kMax, keys.Number(-large)).Apply(kMin, keys.Number(large));
  return e.Where(e.Test(kIsNaN, {x}), keys.Number(INFINITY).value(),
                 finite.value());
}

Arg MaxPool(Emitter& e, const Primitive& p) {
  const Shape space = SubShape(p.self()->shape(), 2);
  Attributes attributes = PoolAttributes(p);
  if (p.arg("dilation").ints() != Dims(space.size(), 1))
    attributes.push_back({"dilations", p.arg("dilation")});
  if (!p.flag("indices") || !p.is_read[1])
    return e.Op(kMaxPool, {p.self()}, p.type(), attributes);
  Value* keys = PoolingKeys(e, p.self());
  std::vector<Value*> results =
      e.Multi(kMaxPool, {keys}, {{keys->dtype(), p.type().shape}, p.type(1)},
              attributes);
  // ONNX counts through the whole tensor, and PyTorch through one channel.
  results[1] = e.Like(kMod, {results[1], e.Int(Product(space))});
  if (IsFloat(p.self()->dtype())) {
    // Of several NaNs in a window, ONNX finds the first and PyTorch the last.
    const Formula positions(
        e, e.Cast(e.Reshape(e.Range(Product(space)), space), DType::kF64));
    Value* marks = e.Where(e.Test(kIsNaN, {p.self()}), positions.value(),
                           positions.Number(-1).value());
    const Formula last(
        e, e.Op(kMaxPool, {marks}, {DType::kF64, p.type().shape}, attributes));
    results[1] =
        e.Where((last < 0).value(), results[1], last.To(DType::kI64).value());
  }
  const auto flat = [&](Value* y) {
    return e.Reshape(y, Joined(SubShape(y->shape(), 0, 2),
                               {Product(SubShape(y->shape(), 2))}));
  };
  Value* places = flat(results[1]);
  results[0] = e.Reshape(e.Op(kGatherElements, {flat(p.self()), places},
                              {p.type().dtype, places->shape()}, {{"axis", 2}}),
                         p.type().shape);
  return results;
}

Arg Resize(Emitter& e, const Primitive& p) {
  const bool nearest = p.arg("mode").text() == "nearest";
  Attributes attributes = {{"mode", p.arg("mode")},
                           {"coordinate_transformation_mode",
                            nearest                   ? "asymmetric"
                            : p.flag("align_corners") ? "align_corners"
                                                      : "half_pixel"}};
  if (nearest) attributes.push_back({"nearest_mode", "floor"});
  // Before opset 13, an input that is not used must be empty, not absent.
  Value* unused = e.opset() >= 13
                      ? nullptr
                      : e.Constant(HostTensor::Uninitialized(DType::kF32, {0}));
  if (p.arg("factors").is_none()) {
    return e.Op(kResize, {p.self(), unused, unused, e.Ints(p.type().shape)},
                p.type(), attributes);
  }
  std::vector<double> scales = {1, 1};
  for (const Arg& factor : p.arg("factors").items())
    scales.push_back(*factor.AsDouble());
  Value* factors = e.Constant(
      HostTensor::FromDoubles(DType::kF32, {std::ssize(scales)}, scales));
  return e.Op(kResize, {p.self(), unused, factors}, p.type(), attributes);
}

Arg Antialiased(Emitter& e, const Primitive& p) {
  if (e.opset() < 18) return p.self();
  Attributes attributes = {
      {"mode", p.arg("mode")}, {"antialias", 1}, {"exclude_outside", 1}};
  if (p.arg("mode").text() == "cubic")
    attributes.push_back({"cubic_coeff_a", -0.5});
  return e.Op(kResize, {p.tensor("source"), {}, {}, e.Ints(p.type().shape)},
              p.type(), attributes);
}

Arg GridSample(Emitter& e, const Primitive& p) {
  if (p.type().rank() == 5 && e.opset() < 20)
    return p.NeedsOpset(20, "of a volume ");
  if (e.opset() < 16) return p.NeedsOpset(16);
  const Arg mode = p.arg("mode").text() == "linear" && e.opset() < 20
                       ? "bilinear"
                       : p.arg("mode");
  return e.Op(kGridSample, {p.self(), p.tensor("grid")}, p.type(),
              {{"mode", mode},
               {"padding_mode", p.arg("padding")},
               {"align_corners", p.arg("align_corners")}});
}

Arg Recurrent(Emitter& e, const Primitive& p) {
  const std::string_view cell = p.arg("cell").text();
  const Shape& state = p.tensor("h")->shape();
  const bool both = e.Knows(Eq(state[0], 2));
  Attributes attributes = {{"hidden_size", e.sizes().Simplify(state[2])},
                           {"direction", both ? "bidirectional" : "forward"}};
  if (cell == "gru") attributes.push_back({"linear_before_reset", 1});
  if (cell == "relu")
    attributes.push_back(
        {"activations", std::vector<Arg>(both ? 2 : 1, kRelu.text())});
  std::vector<Type> types = {p.type(0), p.type(1)};
  if (cell == "lstm") types.push_back(p.type(2));
  return e.Multi(
      cell == "lstm"  ? kLSTM
      : cell == "gru" ? kGRU
                      : kRNN,
      {p.self(), p.tensor("w"), p.tensor("r"), p.tensor("bias"),
       p.tensor("lengths") ? e.Cast(p.tensor("lengths"), DType::kI32) : nullptr,
       p.tensor("h"), p.tensor("c")},
      types, attributes);
}

Arg Attention(Emitter& e, const Primitive& p) {
  return e.Op(
      kAttentionOp,
      {p.self(), p.tensor("key"), p.tensor("value"), p.tensor("mask")},
      p.type(),
      WithAttribute({{"causal", p.arg("causal")}, {"groups", p.arg("groups")}},
                    "scale", p.arg("scale")));
}

Arg BatchNorm(Emitter& e, const Primitive& p) {
  return e.Op(kBatchNormalization,
              {p.self(), p.tensor("weight"), p.tensor("bias"), p.tensor("mean"),
               p.tensor("variance")},
              p.type(), {{"epsilon", p.arg("eps")}});
}

Arg InstanceNorm(Emitter& e, const Primitive& p) {
  return e.Op(kInstanceNormalization,
              {p.self(), p.tensor("weight"), p.tensor("bias")}, p.type(),
              {{"epsilon", p.arg("eps")}});
}

Arg LayerNorm(Emitter& e, const Primitive& p) {
  return e.Like(kLayerNormOp, {p.self(), p.tensor("weight"), p.tensor("bias")},
                {{"axis", p.arg("axis")}, {"epsilon", p.arg("eps")}});
}

// Bytes times a weight of bytes need not be widened first.
Arg MultiplyMatrices(Emitter& e, const Primitive& p) {
  const auto bytes = [](const Value* wide) -> Value* {
    const Node* cast = wide->DefinedBy(kCast);
    return cast != nullptr && IsInteger(cast->input()->dtype()) &&
                   BitsOf(cast->input()->dtype()) == 8
               ? cast->input()
               : nullptr;
  };
  Value *a = bytes(p.self()), *b = bytes(p.tensor("other"));
  if (p.type().dtype == DType::kI32 && a != nullptr && b != nullptr &&
      b->constant() != nullptr && b->rank() == 2) {
    return e.Op(kMatMulInteger, {a, b}, p.type());
  }
  return e.Op(kMatMul, {p.self(), p.tensor("other")}, p.type());
}

constexpr Lowering kNetworkLowerings[] = {
    {"ferry::attention", Attention},
    {"ferry::batch_norm", BatchNorm},
    {"ferry::instance_norm", InstanceNorm},
    {"ferry::layer_norm", LayerNorm},
    {"ferry::antialiased", Antialiased},
    {"ferry::avg_pool", AveragePool},
    {"ferry::conv",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kConv, {p.self(), p.tensor("weight"), p.tensor("bias")},
                   p.type(), ConvAttributes(p));
     }},
    {"ferry::conv_transpose", ConvTranspose},
    {"ferry::grid_sample", GridSample},
    {"ferry::linear",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Multi(kGemm, p.args, {p.type()}, {{"transB", 1}})[0];
     }},
    {"ferry::matmul", MultiplyMatrices},
    {"ferry::max_pool", MaxPool},
    {"ferry::recurrent", Recurrent},
    {"ferry::resize", Resize},
};

}  // namespace

std::span<const Lowering> NetworkLowerings() { return kNetworkLowerings; }

}  // namespace ferry::onnx_backend
