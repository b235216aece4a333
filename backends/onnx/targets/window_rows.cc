// Pooling, convolutions and resizing that ONNX Runtime refuses or gets wrong.

#include <algorithm>
#include <cmath>
#include <functional>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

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
  return e.Op(kPad, {x, e.Ints(all), e.Scalar(fill, x->dtype())},
              {x->dtype(), shape});
}

// A list with `count` items. A user's pass may leave it to ONNX's default.
Dims ListOr(const Match& m, std::string_view name, size_t count,
            int64_t fallback) {
  return m.attr(name).is_none() ? Dims(count, fallback) : m.attr(name).ints();
}

Dims PadsOf(const Match& m) {
  return ListOr(m, "pads", 2 * (m.type().rank() - 2), 0);
}
Dims StridesOf(const Match& m) {
  return ListOr(m, "strides", m.type().rank() - 2, 1);
}
Dims OutputPaddingOf(const Match& m) {
  return ListOr(m, "output_padding", m.type().rank() - 2, 0);
}

bool PadsByAStride(const Emitter&, const Match& m) {
  return !std::ranges::equal(OutputPaddingOf(m), StridesOf(m), std::less());
}

// Zeros after the input give the same output, with some to spare.
Value* PadTheInput(Emitter& e, const Match& m) {
  const Dims extra = OutputPaddingOf(m), strides = StridesOf(m);
  const int64_t n = std::ssize(extra);
  Dims zeros(2 * n, 0), pads = PadsOf(m);
  for (int64_t i = 0; i < n; ++i) {
    zeros[n + i] = (extra[i] + strides[i] - 1) / strides[i];
    pads[n + i] += zeros[n + i] * strides[i] - extra[i];
  }
  return e.Op(kConvTranspose,
              {PadSpace(e, m["x"], zeros, 0), m["weight"], m["bias"]}, m.type(),
              WithAttribute(WithAttribute(m.root().attrs, "output_padding", {}),
                            "pads", pads));
}

bool CountsUnequalPads(const Emitter& e, const Match& m) {
  const Dims pads = PadsOf(m);
  return e.opset() >= 19 && m.attr("count_include_pad").AsInt() == 1 &&
         pads != Dims(pads.size(), pads[0]);
}

Value* AverageByConvolving(Emitter& e, const Match& m) {
  const auto planes = [](const Shape& shape) {
    return Joined({shape[0] * shape[1], 1}, SubShape(shape, 2));
  };
  const Shape window = Joined({1, 1}, m.attr("kernel_shape").exprs());
  const Formula x =
      Formula(e, e.Reshape(m["x"], planes(m["x"]->shape()))).Widened();
  Value* share =
      x.Number(1 / static_cast<double>(Product(window).offset())).value();
  Value* means = e.Op(kConv, {x.value(), e.Expand(share, window)},
                      {share->dtype(), planes(m.type().shape)},
                      WithAttribute(m.root().attrs, "count_include_pad", {}));
  return e.Reshape(e.Cast(means, m.type().dtype), m.type().shape);
}

// The pads that are no smaller than the kernel, and 0 for the others.
Dims LargePads(const Match& m) {
  const Dims kernel = m.attr("kernel_shape").ints();
  Dims pads = PadsOf(m);
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] < kernel[i % kernel.size()]) pads[i] = 0;
  }
  return pads;
}

bool HasLargePads(const Emitter&, const Match& m) {
  return std::ranges::max(LargePads(m)) > 0;
}

// Turns indices into all of `padded` into indices into all of `x`.
Value* Unpadded(Emitter& e, Value* indices, const Shape& padded, const Shape& x,
                const Dims& pads) {
  Formula rest(e, indices), sum = rest.Number(0);
  Expr stride = 1;
  for (int64_t axis = std::ssize(x) - 1; axis >= 2;
       stride = stride * x[axis--]) {
    const Formula size(e, e.Int(padded[axis]));
    sum = (rest.Apply(kMod, size) - Formula(e, e.Int(pads[axis - 2]))) *
              Formula(e, e.Int(stride)) +
          sum;
    rest = rest / size;
  }
  return (rest * Formula(e, e.Int(stride)) + sum).value();
}

Replacement PadBeforePooling(Emitter& e, const Match& m) {
  const Dims large = LargePads(m);
  Dims pads = PadsOf(m);
  for (size_t i = 0; i < pads.size(); ++i) pads[i] -= large[i];
  Value* x = PadSpace(
      e, IsFloat(m.type().dtype) ? m["x"] : e.Cast(m["x"], DType::kF64), large,
      -INFINITY);
  std::vector<Type> types = {{x->dtype(), m.type().shape}};
  if (m.root().outputs.size() > 1) types.push_back(m.type(1));
  std::vector<Value*> results = e.Multi(
      kMaxPool, {x}, types, WithAttribute(m.root().attrs, "pads", pads));
  results[0] = e.Cast(results[0], m.type().dtype);
  if (results.size() > 1)
    results[1] = Unpadded(e, results[1], x->shape(), m["x"]->shape(), large);
  return results;
}

// Zeros around "source", which ONNX Runtime also finds through a Cast.
Pattern ZeroPadded() {
  const Pattern pad =
      Op(kPad, {"source", Constant("counts"), Filled(0).Optional()})
          .With("mode", "constant");
  return OneOf({pad, Op(kCast, {pad})}).As("x");
}

// MaxPool's own padding never wins, as zeros do over negative numbers.
bool MergesWrongly(const Emitter&, const Match& m) {
  if (m.root().Is(kMaxPool) && !m["source"]->DefinedBy(kRelu)) return true;
  const Dims kernel = m.attr("kernel_shape").ints(), pads = PadsOf(m),
             counts = m["counts"]->constant()->ToInts();
  const size_t n = kernel.size();
  for (size_t i = 0; i < 2 * n; ++i) {
    if (pads[i] + counts[i + (i < n ? 2 : 4)] >= kernel[i % n]) return true;
  }
  return false;
}

Replacement PoolACopy(Emitter& e, const Match& m) {
  std::vector<Type> types = {m.type()};
  if (m.root().outputs.size() > 1) types.push_back(m.type(1));
  return e.Multi(m.root().op, {e.Apart(m["x"])}, types, m.root().attrs);
}

// Whether ONNX Runtime may move an earlier Transpose down to `x`.
bool MayBeTransposed(const Value* x, int& budget) {
  constexpr OpName kStops[] = {kConv, kConvTranspose, kGemm, kMatMul};
  const Node* node = x->producer;
  if (node == nullptr || node->op.IsAnyOf(kStops)) return false;
  if (node->Is(kTranspose) || --budget < 0) return true;
  bool found = false;
  node->ForEachOperand([&](const Value* operand) {
    found = found || MayBeTransposed(operand, budget);
  });
  return found;
}

bool MayShrinkChannelsLast(const Emitter& e, const Match& m) {
  const Shape &from = m.root().input()->shape(), &to = m.type().shape;
  int budget = 64;
  return to.size() == 4 && !e.Knows(Ge(to[2], from[2]) && Ge(to[3], from[3])) &&
         MayBeTransposed(m.root().input(), budget);
}

// A Transpose cannot pass the Reshape.
Value* ResizePlanes(Emitter& e, const Match& m) {
  const auto planes = [](const Shape& shape) {
    return Shape{shape[0] * shape[1], 1, shape[2], shape[3]};
  };
  std::vector<Arg> inputs = m.root().args;
  inputs[0] = e.Reshape(m.root().input(), planes(m.root().input()->shape()));
  if (inputs.size() == 4) inputs[3] = e.Ints(planes(m.type().shape));
  return e.Reshape(
      e.Multi(kResize, std::move(inputs),
              {{m.type().dtype, planes(m.type().shape)}}, m.root().attrs)[0],
      m.type().shape);
}

}  // namespace

Rows WindowRows() {
  return {
      {.name = "large-output-padding",
       .reason = "ConvTranspose is wrong if its output_padding is no smaller "
                 "than its stride",
       .seen_in = kInBoth,
       .pattern =
           Op(kConvTranspose, {"x", "weight", Pattern("bias").Optional()}),
       .when = PadsByAStride,
       .rewrite = PadTheInput},
      {.name = "unequal-pads",
       .reason = "AveragePool with count_include_pad miscounts unequal pads "
                 "from opset 19",
       .seen_in = kIn124,
       .pattern = Op(kAveragePool, {"x"}),
       .when = CountsUnequalPads,
       .rewrite = AverageByConvolving},
      {.name = "large-pool-padding",
       .reason = "MaxPool refuses padding that is no smaller than its kernel, "
                 "even if that is dilated",
       .seen_in = kInBoth,
       .pattern = Op(kMaxPool, {"x"}),
       .when = HasLargePads,
       .rewrite = PadBeforePooling},
      {.name = "zeros-before-pooling",
       .reason =
           "A Pad with zeros is merged into the pool after it. MaxPool then "
           "ignores the zeros, and either pool refuses large padding",
       .seen_in = kInBoth,
       .pattern = Op({kAveragePool, kMaxPool}, {ZeroPadded()}),
       .when = MergesWrongly,
       .rewrite = PoolACopy,
       .stage = Workaround::Stage::kLate},
      {.name = "cubic-between-transposes",
       .reason = "A cubic Resize between two Transposes is made channels-last, "
                 "and then cannot shrink",
       .seen_in = kInBoth,
       .pattern = Op(kResize).With("mode", "cubic").With("antialias", {}),
       .when = MayShrinkChannelsLast,
       .rewrite = ResizePlanes,
       .stage = Workaround::Stage::kLate},
      {.name = "roi-align-from-opset-22",
       .reason =
           "RoiAlign has no later kernel, so it needs opset 21 or earlier",
       .seen_in = kInBoth,
       .pattern = Op(kRoiAlign),
       .when = [](const Emitter& e, const Match&) { return e.opset() >= 22; }},
  };
}

}  // namespace ferry::onnx_backend
