// The layers that runtimes accelerate, which therefore stay whole.
#include <algorithm>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Checks that every tensor argument has the type of the first.
DType CommonDType(const Call& c) {
  const DType dtype = c.self().dtype();
  for (size_t i = 1; i < c.count(); ++i) {
    const Value* operand = c.arg(i).value();
    c.Check(operand == nullptr || operand == c.arg("lengths").value() ||
                operand->dtype() == dtype,
            "the tensors must have one type");
  }
  if (!IsArithmetic(dtype)) c.builder().Unsupported("arithmetic in this type");
  return dtype;
}

void RequireShape(const Call& c, std::string_view name, const Shape& shape) {
  if (c.has(name))
    c.builder().RequireEqual(c.tensor(name).shape(), shape, name);
}

std::vector<Type> MatrixProduct(const Call& c) {
  const Val a = c.self(), b = c.tensor("other");
  c.Check(a.rank() >= 2 && b.rank() >= 2, "both operands must be matrices");
  c.builder().RequireEqual({a.size(-1)}, {b.size(-2)},
                           "the inner sizes differ");
  const Shape batch =
      c.builder().Broadcast(SubShape(a.shape(), 0, a.rank() - 2),
                            SubShape(b.shape(), 0, b.rank() - 2));
  return {{CommonDType(c), Joined(batch, {a.size(-2), b.size(-1)})}};
}

std::vector<Type> Affine(const Call& c) {
  const Val x = c.self(), weight = c.tensor("weight");
  RequireShape(c, "weight", {weight.size(0), x.size(1)});
  RequireShape(c, "bias", {weight.size(0)});
  return {{CommonDType(c), {x.size(0), weight.size(0)}}};
}

// The spatial sizes after a kernel slides over the input, or is spread from it.
Shape Slide(const Call& c, const Shape& kernel, bool transposed) {
  const Val x = c.self();
  const int64_t n = std::ssize(kernel);
  if (!c.Check(n > 0 && x.rank() == n + 2, "the input has the wrong rank"))
    return {};
  const Dims stride = c.ints("stride", n), dilation = c.ints("dilation", n);
  const Dims pads = c.ints("pads", 2 * n);
  Shape sizes;
  for (int64_t i = 0; i < n; ++i) {
    c.Check(
        stride[i] > 0 && dilation[i] > 0 && pads[i] >= 0 && pads[n + i] >= 0,
        "strides and dilations must be positive, and padding not negative");
    c.builder().Require(Gt(x.size(i + 2), 0) && Gt(kernel[i], 0),
                        "an axis is empty");
    const Expr reach =
        (kernel[i] - 1) * dilation[i] + 1 - pads[i] - pads[n + i];
    if (transposed) {
      const int64_t extra = c.ints("extra", n)[i];
      c.Check(extra >= 0, "the output padding is negative");
      sizes.push_back((x.size(i + 2) - 1) * stride[i] + reach + extra);
      c.builder().Require(Gt(sizes.back(), 0), "the output is empty");
    } else {
      c.builder().Require(Ge(x.size(i + 2), reach),
                          "the kernel is larger than the input");
      sizes.push_back(FloorDiv(x.size(i + 2) - reach, stride[i]) + 1);
    }
  }
  return sizes;
}

std::vector<Type> ConvolutionType(const Call& c) {
  const Val x = c.self(), weight = c.tensor("weight");
  const int64_t groups = c.integer("groups");
  const bool transposed = c.has("extra");
  if (!IsFloat(x.dtype())) c.builder().Unsupported("convolving integers");
  if (!c.Check(groups > 0, "the number of groups must be positive")) return {};
  c.Check(groups == 1 || weight.size(0) != 0, "the groups are empty");
  const Expr spread = weight.size(1) * groups;
  const Expr channels = transposed ? spread : weight.size(0);
  c.builder().RequireEqual({x.size(1)}, {transposed ? weight.size(0) : spread},
                           "the channels do not fit the weight");
  c.builder().Require(Eq(Mod(weight.size(0), groups), 0),
                      "the groups are uneven");
  RequireShape(c, "bias", {channels});
  return {{CommonDType(c),
           Joined({x.size(0), channels},
                  Slide(c, SubShape(weight.shape(), 2), transposed))}};
}

std::vector<Type> PoolTypes(const Call& c) {
  const Val x = c.self();
  const Shape shape =
      Joined(SubShape(x.shape(), 0, 2), Slide(c, c.sizes("kernel"), false));
  if (c.flag("indices")) return {{x.dtype(), shape}, {DType::kI64, shape}};
  return {{x.dtype(), shape}};
}

std::vector<Type> PerChannel(const Call& c) {
  c.Check(c.self().rank() >= 2, "the input needs a channel axis");
  for (const char* name : {"weight", "bias", "mean", "variance"}) {
    RequireShape(c, name, {c.self().size(1)});
  }
  return {{CommonDType(c), c.self().shape()}};
}

std::vector<Type> PerLayer(const Call& c) {
  const Shape normalized = SubShape(c.self().shape(), c.integer("axis"));
  RequireShape(c, "weight", normalized);
  RequireShape(c, "bias", normalized);
  return {{CommonDType(c), c.self().shape()}};
}

std::vector<Type> GridSampleType(const Call& c) {
  const Val x = c.self(), grid = c.tensor("grid");
  const Shape places = SubShape(grid.shape(), 1, x.rank() - 1);
  c.Check(x.rank() == 4 || x.rank() == 5, "the input needs 4 or 5 axes");
  RequireShape(c, "grid",
               Joined(WithAxis(places, 0, x.size(0)), {x.rank() - 2}));
  return {{CommonDType(c), Joined(SubShape(x.shape(), 0, 2), places)}};
}

std::vector<Type> AttentionType(const Call& c) {
  Builder& b = c.builder();
  const Val query = c.self(), key = c.tensor("key"), value = c.tensor("value");
  if (!c.Check(query.rank() >= 2 && key.rank() >= 2 && value.rank() >= 2,
               "the operands must be matrices"))
    return {};
  b.RequireEqual({query.size(-1), key.size(-2)}, {key.size(-1), value.size(-2)},
                 "the queries, keys and values do not fit");
  Shape shape = WithSize(query.shape(), query.rank() - 1, 1);
  for (const Val& x : {key, value}) {
    Shape batch = SubShape(x.shape(), 0, x.rank() - 2);
    if (!batch.empty()) batch.back() = batch.back() * c.size("groups");
    shape = b.Broadcast(shape, Joined(batch, {1, 1}));
  }
  shape.back() = key.size(-2);
  if (c.has("mask")) shape = b.Broadcast(shape, c.tensor("mask").shape());
  c.Check(!b.Knows(Ne(shape.end()[-2], query.size(-2)) ||
                   Ne(shape.back(), key.size(-2))),
          "the mask does not fit the queries and keys");
  shape.end()[-2] = query.size(-2);
  shape.back() = value.size(-1);
  return {{CommonDType(c), shape}};
}

std::vector<Type> RecurrentTypes(const Call& c) {
  const Val x = c.self(), h = c.tensor("h");
  const bool lstm = c.text("cell") == "lstm";
  const Expr directions = h.size(0), hidden = h.size(2);
  const Expr gates = hidden * (lstm ? 4 : c.text("cell") == "gru" ? 3 : 1);
  c.Check(x.rank() == 3, "the input has the wrong rank");
  c.builder().Require(Gt(x.size(0), 0), "the sequence is empty");
  RequireShape(c, "h", {directions, x.size(1), hidden});
  RequireShape(c, "c", h.shape());
  RequireShape(c, "w", {directions, gates, x.size(2)});
  RequireShape(c, "r", {directions, gates, hidden});
  RequireShape(c, "bias", {directions, 2 * gates});
  RequireShape(c, "lengths", {h.size(1)});
  std::vector<Type> types(lstm ? 3 : 2, {CommonDType(c), h.shape()});
  types[0].shape = WithAxis(h.shape(), 0, x.size(0));
  return types;
}

// `pads` has the leading counts of all spatial axes, then the trailing ones.
constexpr OpDef kNetworkPrimitives[] = {
    Primitive("ferry::matmul(Tensor self, Tensor other)", MatrixProduct),
    // Of a matrix: self times the transpose of weight, plus bias.
    Primitive("ferry::linear(Tensor self, Tensor weight, Tensor? bias)",
              Affine),
    Primitive(
        "ferry::conv(Tensor self, Tensor weight, Tensor? bias, int[] stride, "
        "int[] pads, int[] dilation, int groups)",
        ConvolutionType),
    Primitive(
        "ferry::conv_transpose(Tensor self, Tensor weight, Tensor? bias, "
        "int[] stride, int[] pads, int[] dilation, int groups, int[] extra)",
        ConvolutionType),
    // An index counts through the spatial axes of one channel.
    Primitive(
        "ferry::max_pool(Tensor self, int[] kernel, int[] stride, int[] pads, "
        "int[] dilation, bool indices)",
        PoolTypes),
    Primitive(
        "ferry::avg_pool(Tensor self, int[] kernel, int[] stride, int[] pads, "
        "bool count_pads, int[1] dilation=1)",
        PoolTypes),
    Primitive("ferry::batch_norm(Tensor self, Tensor weight, Tensor bias, "
              "Tensor mean, Tensor variance, float eps)",
              PerChannel),
    Primitive("ferry::instance_norm(Tensor self, Tensor weight, Tensor bias, "
              "float eps)",
              PerChannel),
    Primitive("ferry::layer_norm(Tensor self, int axis, Tensor weight, "
              "Tensor? bias, float eps)",
              PerLayer),
    // Scales the spatial axes by `factors`, or else by the ratio of the sizes.
    // Each size is the old one times its factor, rounded down. `mode` is
    // linear, cubic, or nearest if each factor is an integer or a power of two.
    Primitive(
        "ferry::resize(Tensor self, int[] sizes, str mode, bool align_corners, "
        "float[]? factors)",
        [](const Call& c) -> std::vector<Type> {
          return {{c.self().dtype(),
                   Joined(SubShape(c.self().shape(), 0, 2), c.sizes("sizes"))}};
        }),
    // A copy of `self`, which must be `source` resized by an antialiased linear
    // or cubic filter. An opset that has that operator need not compute `self`.
    Primitive("ferry::antialiased(Tensor self, Tensor source, str mode)",
              [](const Call& c) -> std::vector<Type> {
                return {{c.self().dtype(), c.self().shape()}};
              }),
    // `mode` is linear or nearest; `padding` is zeros, border or reflection.
    Primitive(
        "ferry::grid_sample(Tensor self, Tensor grid, str mode, str padding, "
        "bool align_corners)",
        GridSampleType),
    // The mask, which excludes `causal`, is added to the scores, and a query
    // that sees no key has an unspecified result. Each head of the keys serves
    // `groups` query heads.
    Primitive("ferry::attention(Tensor query, Tensor key, Tensor value, "
              "Tensor? mask, bool causal, float? scale, int groups)",
              AttentionType),
    // One layer, with ONNX's layouts and order of gates. `cell` is lstm, gru,
    // tanh or relu. Gives all hidden states, which are 0 past a sequence's
    // length, then the last h and c.
    Primitive("ferry::recurrent(Tensor self, str cell, Tensor w, Tensor r, "
              "Tensor? bias, Tensor h, Tensor? c, Tensor? lengths)",
              RecurrentTypes),
};

}  // namespace

std::span<const OpDef> NetworkPrimitives() { return kNetworkPrimitives; }

}  // namespace ferry::ops
