// Quantized layers that ONNX Runtime gets wrong once it has fused them.

#include "ferry/backends/onnx/targets/portable_rows.h"
#include "ferry/backends/onnx/targets/quantized_forms.h"

namespace ferry::onnx_backend {
namespace {

int64_t BlockSizeOf(const Node& node) {
  return node.attr("block_size").AsInt().value_or(0);
}

Value* FilledLike(Emitter& e, const Value* scale, DType dtype, int code) {
  const char byte = static_cast<char>(code);
  return e.Expand(
      e.Constant(HostTensor::View(dtype, {}, {}, 0, Bytes::CopyOf({&byte, 1}))
                     ->Expand(StaticDims(scale->shape()).value_or(Dims()))),
      scale->shape());
}

Value* WriteZeroPoint(Emitter& e, const Match& m) {
  Value* weight = e.Op(kDequantizeLinear,
                       {m["codes"], m["scale"],
                        FilledLike(e, m["scale"], m["codes"]->dtype(), 0)},
                       m["weight"]->type, m.node("weight").attrs);
  return e.Op(kTranspose, {weight}, m.type(), m.root().attrs);
}

// The same distances from the zero point, which VNNI still multiplies quickly.
Value* AsUnsigned(Emitter& e, const Value* constant) {
  return ShiftedCodes(e, constant, 128, DType::kU8);
}

Value* MultiplyUnsigned(Emitter& e, const Match& m) {
  Value *codes = m["codes"], *zero = m["zero"];
  if (codes->constant() == nullptr ||
      (zero != nullptr && zero->constant() == nullptr))
    return WithWeight(e, m, e.Apart(m["weight"]));
  return WithWeight(
      e, m,
      e.Op(kDequantizeLinear,
           {AsUnsigned(e, codes), m["scale"],
            zero != nullptr ? AsUnsigned(e, zero)
                            : FilledLike(e, m["scale"], DType::kU8, 128)},
           m["weight"]->type, m.node("weight").attrs));
}

Value* SumUnsigned(Emitter& e, const Match& m) {
  return e.Op(kMatMulInteger,
              {m["x"], AsUnsigned(e, m["codes"]), e.Scalar(0, DType::kU8),
               e.Scalar(128, DType::kU8)},
              m.type());
}

// Whether the product becomes one of integers, which is exact.
bool MultipliesBytes(const Match& m) {
  const Node* x = m["x"]->DefinedBy(kDequantizeLinear);
  return x != nullptr && x->input(1)->rank() == 0 &&
         BitsOf(x->input()->dtype()) == 8 && BitsOf(m["codes"]->dtype()) == 8;
}

// ONNX Runtime computes the arithmetic once, as it loads the model.
Value* KeepWeightExact(Emitter& e, const Match& m) {
  return WithWeight(e, m,
                    BitsOf(m["codes"]->dtype()) == 8
                        ? DequantizeByArithmetic(e, m.node("weight"))
                        : e.Apart(m["weight"]));
}

// Whether a QuantizeLinear follows, perhaps after an activation or a view.
bool IsQuantizedNext(const Match& m) {
  constexpr OpName kBetween[] = {kAdd,       kClip,  kMaxPool,  kRelu,
                                 kReshapeOp, kSlice, kTranspose};
  const Node* user = m.OnlyUser(m.root().output());
  while (user != nullptr && user->op.IsAnyOf(kBetween))
    user = m.OnlyUser(user->output());
  return user != nullptr && user->Is(kQuantizeLinear);
}

Value* InputApart(Emitter& e, const Match& m) {
  return e.Op(m.root().op, {e.Apart(m["x"]), m["weight"], m["bias"]}, m.type(),
              m.root().attrs);
}

// Doubling takes a number past those that are converted wrongly.
Value* OverflowClearly(Emitter& e, const Match& m) {
  constexpr double kFirstInfinite = 61440;
  const Formula x = Formula(e, m["x"]).To(DType::kF32);
  return e.Op(kCast, {Where(x.Apply(kAbs) < kFirstInfinite, x, x * 2).value()},
              m.type(), m.root().attrs);
}

}  // namespace

Rows QuantizationRows() {
  const Pattern signed_bytes =
      Op(kDequantizeLinear, {"codes", "scale", Pattern("zero").Optional()})
          .As("weight");
  return {
      {.name = "missing-zero-point",
       .reason = "A Transpose of a DequantizeLinear of signed codes without a "
                 "zero point is wrong, or does not load",
       .seen_in = kInBoth,
       .pattern = Op(kTranspose,
                     {Op(kDequantizeLinear, {"codes", "scale"}).As("weight")}),
       .when =
           [](const Emitter&, const Match& m) {
             return (m["codes"]->dtype() == DType::kI8 ||
                     m["codes"]->dtype() == DType::kI4) &&
                    BlockSizeOf(m.node("weight")) == 0;
           },
       .rewrite = WriteZeroPoint},
      {.name = "saturating-layers",
       .reason = "Without VNNI, a layer of quantized activations and signed "
                 "8-bit weights saturates its sums",
       .seen_in = kInBoth,
       .pattern =
           Op({kConv, kGemm, kMatMul},
              {Pattern("x").Where(IsDequantized), MaybeTransposed(signed_bytes),
               Pattern("bias").Optional()}),
       .when =
           [](const Emitter&, const Match& m) {
             return BlockSizeOf(m.node("weight")) == 0 &&
                    MaySaturate(*m["codes"]);
           },
       .rewrite = MultiplyUnsigned},
      {.name = "saturating-products",
       .reason = "Without VNNI, MatMulInteger of unsigned and signed bytes "
                 "saturates its sums",
       .seen_in = kInBoth,
       .pattern = Op(kMatMulInteger, {Pattern("x").Where(OfType(DType::kU8)),
                                      Constant("codes").Where(MaySaturate)}),
       .rewrite = SumUnsigned},
      {.name = "overflow-of-f8e5m2",
       .reason = "Cast to f8e5m2 gives NaN for the first numbers that should "
                 "become infinite",
       .seen_in = kInBoth,
       .pattern =
           Op(kCast, {"x"}).With("saturate", 0).Where(OfType(DType::kF8E5M2)),
       .rewrite = OverflowClearly},
      {.name = "empty-blocks",
       .reason = "QuantizeLinear by blocks crashes on an empty tensor",
       .seen_in = kInBoth,
       .pattern = Op(kQuantizeLinear),
       .when =
           [](const Emitter& e, const Match& m) {
             return BlockSizeOf(m.root()) > 0 &&
                    !e.Knows(Gt(Product(m.type().shape), 0));
           },
       .rewrite =
           [](Emitter& e, const Match& m) {
             return QuantizeByArithmetic(e, m.root());
           }},
      // These are late, since the simplifier would undo them.
      {.name = "rounded-activations",
       .reason = "MatMul by a transposed DequantizeLinear is fused into a "
                 "product that rounds its other operand to 8 bits",
       .seen_in = kIn126,
       .pattern = Op(kMatMul,
                     {"x", Op(kTranspose, {DequantizedWeight()}).As("turned")}),
       .when =
           [](const Emitter&, const Match& m) {
             return BlockSizeOf(m.node("weight")) == 0 && !MultipliesBytes(m);
           },
       .rewrite = KeepWeightExact,
       .stage = Workaround::Stage::kLate},
      {.name = "rounded-weights",
       .reason = "A float weight between DequantizeLinear and QuantizeLinear "
                 "is rounded to 8 bits",
       .seen_in = kInBoth,
       .pattern = Op({kConv, kConvTranspose, kGemm, kMatMul},
                     {Pattern("x").Where(IsDequantized), "weight",
                      Pattern("bias").Optional()}),
       .when =
           [](const Emitter&, const Match& m) {
             return !IsDequantized(*m["weight"]) && IsQuantizedNext(m);
           },
       .rewrite = InputApart,
       .stage = Workaround::Stage::kLate},
      {.name = "large-blocks",
       .reason = "MatMul by a DequantizeLinear is wrong for blocks of more "
                 "than 256",
       .seen_in = kInBoth,
       .pattern = Op(kMatMul, {"x", DequantizedWeight()}),
       .when =
           [](const Emitter&, const Match& m) {
             return BlockSizeOf(m.node("weight")) > 256;
           },
       .rewrite =
           [](Emitter& e, const Match& m) {
             return WithWeight(e, m, e.Apart(m["weight"]));
           },
       .stage = Workaround::Stage::kLate},
  };
}

}  // namespace ferry::onnx_backend
