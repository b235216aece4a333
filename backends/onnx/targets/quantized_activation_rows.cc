// Operators on quantized activations, whose results ONNX Runtime changes as it
// fuses them with their QuantizeLinear and DequantizeLinear.

#include "ferry/backends/onnx/targets/portable_rows.h"
#include "ferry/backends/onnx/targets/quantized_forms.h"

namespace ferry::onnx_backend {
namespace {

Value* WithInputApart(Emitter& e, const Match& m) {
  std::vector<Arg> inputs = m.root().args;
  Value* x = m.root().input();
  inputs[0] =
      x->rank() > 0 ? e.Apart(x) : e.Reshape(e.Apart(e.Reshape(x, {1})), {});
  return e.Multi(m.root().op, std::move(inputs), {m.type()}, m.root().attrs)[0];
}

bool ReadsDequantized(const Emitter&, const Match& m) {
  return m.root().input() != nullptr && IsDequantized(*m.root().input());
}

bool ChangesGrid(const Emitter&, const Match& m) {
  const auto differs = [&](size_t index) {
    const Value *a = m.node("first").input(index), *b = m.root().input(index);
    return a != b &&
           (a == nullptr || b == nullptr || a->constant() == nullptr ||
            b->constant() == nullptr || *a->constant() != *b->constant());
  };
  return m["scale"]->constant() != nullptr && (differs(1) || differs(2));
}

bool AddsFloatBias(const Emitter&, const Match& m) {
  const Node &root = m.root(), &x = m.node("x");
  if (m["bias"]->DefinedBy(kDequantizeLinear) != nullptr ||
      x.input(1) == nullptr || x.input(1)->rank() > 0 ||
      BitsOf(x.input()->dtype()) != 8 || BitsOf(m["codes"]->dtype()) != 8 ||
      m.node("weight").attr("block_size").AsInt() > 0) {
    return false;
  }
  // The sum would become a Gemm, between reshapes if the sizes are static.
  if (!root.Is(kGemm))
    return m.type().rank() == 2 || StaticDims(m.type().shape).has_value();
  // With fixed scales, ONNX Runtime makes a Gemm's bias an integer by itself.
  return x.input(1)->constant() == nullptr &&
         root.attrs.size() == (root.attr("transB").is_none() ? 0 : 1);
}

Value* SumAfterProduct(Emitter& e, const Match& m) {
  constexpr OpName kSumOfAll = "Sum";
  Value* product = m["product"];
  if (product == nullptr) {
    Value* weight = m.root().input(1);
    if (m.attr("transB").AsInt() == 1) weight = e.Transpose(weight, {1, 0});
    product = e.Op(kMatMul, {m["x"], weight}, m.type());
  }
  return e.Op(kSumOfAll, {product, m["bias"]}, m.type());
}

}  // namespace

// All are late, since the simplifier would undo them.
Rows QuantizedActivationRows() {
  const Pattern x = Op(kDequantizeLinear).As("x"),
                weight = MaybeTransposed(DequantizedWeight());
  return {
      {.name = "merged-quantizers",
       .reason = "Two pairs of QuantizeLinear and DequantizeLinear in a row "
                 "become one, with another scale",
       .seen_in = kInBoth,
       .pattern = Op(
           kQuantizeLinear,
           {Op(kDequantizeLinear, {Op(kQuantizeLinear), Pattern("first scale"),
                                   Pattern("first zero").Optional()})
                .As("first"),
            "scale", Pattern("zero").Optional()}),
       .when = ChangesGrid,
       .rewrite = WithInputApart,
       .stage = Workaround::Stage::kLate},
      {.name = "quantized-softmax",
       .reason = "Softmax of quantized values rounds the inverse of its "
                 "output's scale down, and can overflow",
       .seen_in = kInBoth,
       .pattern = Op(kSoftmax),
       .when = ReadsDequantized,
       .rewrite = WithInputApart,
       .stage = Workaround::Stage::kLate},
      {.name = "quantized-interpolation",
       .reason = "Resize of quantized values truncates in linear mode, and "
                 "fails in cubic mode",
       .seen_in = kInBoth,
       .pattern = OneOf({Op(kResize).With("mode", "linear"),
                         Op(kResize).With("mode", "cubic")}),
       .when = ReadsDequantized,
       .rewrite = WithInputApart,
       .stage = Workaround::Stage::kLate},
      {.name = "float-bias-of-quantized-product",
       .reason = "With a float bias, a product of quantized operands is not "
                 "fused, or rounds its input again",
       .seen_in = kIn126,
       .pattern =
           OneOf({Op(kAdd, {Op(kMatMul, {x, weight}).As("product"), "bias"})
                      .Commutative(),
                  Op(kGemm, {x, weight, "bias"})}),
       .when = AddsFloatBias,
       .rewrite = SumAfterProduct,
       .stage = Workaround::Stage::kLate},
  };
}

}  // namespace ferry::onnx_backend
