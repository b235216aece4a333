// Quantized layers and 8-bit floats that OpenVINO gets wrong.

#include <cmath>
#include <numbers>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"
#include "ferry/backends/onnx/targets/quantized_forms.h"

namespace ferry::onnx_backend::openvino {
namespace {

// OpenVINO then computes the layer in floats.
Value* HideCodes(Emitter& e, const Match& m) {
  return WithWeight(e, m, Copied(e, m["weight"]));
}

bool HasShortBlock(const Emitter& e, const Match& m) {
  const int64_t block = m.attr("block_size").AsInt().value_or(0),
                axis = m.attr("axis").AsInt().value_or(1);
  const Shape& shape = m.type().shape;
  if (block <= 0) return false;
  const Expr& size = shape[axis < 0 ? axis + std::ssize(shape) : axis];
  return !e.Knows(Eq(FloorDiv(size, block) * block, size));
}

// Only with fixed ranges and signed weights is it a product of integers.
bool RoundsActivations(const Emitter&, const Match& m) {
  if (m["turned"] == nullptr && m.attr("transB").AsInt() != 1) return false;
  const Node* x = m["x"]->DefinedBy(kDequantizeLinear);
  return x == nullptr || x->input(1)->constant() == nullptr ||
         x->input(1)->rank() > 0 || m["codes"]->dtype() != DType::kI8 ||
         m.node("weight").attr("block_size").AsInt() > 0;
}

// OpenVINO carries codes across most nodes, up to the next layer.
bool FollowsQuantize(const Value* x) {
  constexpr OpName kLayers[] = {kConv, kConvTranspose, kGemm, kMatMul};
  absl::flat_hash_set<const Node*> seen;
  for (std::vector<const Node*> open = {x->producer}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node == nullptr || node->op.IsAnyOf(kLayers) ||
        !seen.insert(node).second)
      continue;
    if (node->Is(kQuantizeLinear)) return true;
    node->ForEachOperand(
        [&](const Value* from) { open.push_back(from->producer); });
  }
  return false;
}

bool MultipliesWideCodes(const Emitter&, const Match& m) {
  return FollowsQuantize(m["x"]) && MaySaturate(*m["codes"]);
}

// Rounds in f32, so that the Cast has nothing to round or to saturate.
Value* RoundBeforeCast(Emitter& e, const Match& m) {
  const bool wide = m.type().dtype == DType::kF8E5M2;
  const int digits = wide ? 2 : 3, least = wide ? -14 : -6;
  const double limit = wide ? 65536 : 448;
  const Formula given = Formula(e, m["x"]).To(DType::kF32);
  const Formula x = Where(limit < given, given.Number(limit),
                          Where(given < -limit, given.Number(-limit), given));
  // Beside a power of two, either exponent gives that power.
  const Formula exponent =
      (x.Apply(kAbs).Apply(kMax, x.Number(std::ldexp(1.5, least))).Apply(kLog) *
       std::numbers::log2e)
          .Apply(kFloor);
  const Formula step = x.Number(2).Apply(kPow, exponent - least).Apply(kRound) *
                       std::ldexp(1, least - digits);
  return e.Op(kCast, {((x / step).Apply(kRound) * step).value()}, m.type(),
              m.root().attrs);
}

}  // namespace

Rows QuantizationRows() {
  using enum DType;
  const Pattern bias = Pattern("bias").Optional();
  return {
      {.name = "short-blocks",
       .reason = "DequantizeLinear needs blocks that fill their axis",
       .seen_in = kIn2026,
       .pattern = Op({kDequantizeLinear, OpName("::DequantizeLinear")}),
       .when = HasShortBlock,
       .rewrite =
           [](Emitter& e, const Match& m) {
             return Copied(e, DequantizeByArithmetic(e, m.root()));
           }},
      {.name = "computed-scales",
       .reason =
           "QuantizeLinear fails on scales for an axis that are not constant",
       .seen_in = kIn2026,
       .pattern = Op(kQuantizeLinear),
       .when =
           [](const Emitter&, const Match& m) {
             const Value* scale = m.root().input(1);
             return scale->constant() == nullptr && scale->rank() > 0;
           },
       .rewrite =
           [](Emitter& e, const Match& m) {
             return QuantizeByArithmetic(e, m.root());
           }},
      {.name = "casts-to-f8",
       .reason = "Cast to an 8-bit float rounds twice, and does not saturate",
       .seen_in = kIn2026,
       .pattern = Op(kCast, {"x"}).Where([](const Value& y) {
         return y.dtype() == kF8E4M3 || y.dtype() == kF8E5M2;
       }),
       .rewrite = RoundBeforeCast},
      {.name = "f8-without-signed-zero",
       .reason = "The types f8e4m3fnuz and f8e5m2fnuz are missing",
       .seen_in = kIn2026,
       .pattern = Op({kCast, kConstantOp}).Where([](const Value& y) {
         return y.dtype() == kF8E4M3Uz || y.dtype() == kF8E5M2Uz;
       }),
       .reads = Reads::kElementTypes},
      {.name = "rounded-activations",
       .reason =
           "With VNNI, a product with a transposed quantized weight rounds its "
           "other operand to 8 bits",
       .seen_in = kIn2026,
       .pattern = Op({kGemm, kMatMul},
                     {"x", MaybeTransposed(DequantizedWeight()), bias}),
       .when = RoundsActivations,
       .rewrite = HideCodes,
       .stage = Stage::kLate},
      {.name = "saturating-layers",
       .reason =
           "Without VNNI, a layer of quantized activations and weights of "
           "more than 7 bits saturates its sums",
       .seen_in = kIn2026,
       .pattern = Op({kConv, kConvTranspose, kGemm, kMatMul},
                     {"x", MaybeTransposed(DequantizedWeight()), bias}),
       .when = MultipliesWideCodes,
       .rewrite = HideCodes,
       .stage = Stage::kLate},
  };
}

}  // namespace ferry::onnx_backend::openvino
