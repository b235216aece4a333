// Quantization other than TensorRT's, which is signed and has no zero points.

#include <algorithm>
#include <string_view>

#include "ferry/backends/onnx/targets/quantized_forms.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

// Whether the bits of every code are `code`. Those of a missing one are 0.
bool IsAllCode(const Value* zero, int code) {
  if (zero == nullptr) return code == 0;
  if (zero->constant() == nullptr) return false;
  const int mask = (1 << std::min(BitsOf(zero->dtype()), 8)) - 1;
  const HostTensor dense = zero->constant()->Dense();
  return std::ranges::all_of(dense.bytes().view(),
                             [&](char byte) { return (byte & mask) == code; });
}

bool IsUnlikeTensorRts(const Node& node, DType codes) {
  return (codes != DType::kI8 && codes != DType::kI4) ||
         !IsAllCode(node.input(2), 0);
}

// Unsigned codes around their middle are signed ones around 0. Any other zero
// point is refused.
Value* DequantizeSigned(Emitter& e, const Match& m) {
  const int bits = BitsOf(m["codes"]->dtype());
  if (bits > 8) return DequantizeByArithmetic(e, m.root());
  const int middle = 1 << (bits - 1);
  if (!IsUnsigned(m["codes"]->dtype()) || !IsAllCode(m["zero"], middle))
    return nullptr;
  return e.Op(kDequantizeLinear,
              {ShiftedCodes(e, m["codes"], -middle,
                            bits == 4 ? DType::kI4 : DType::kI8),
               m["scale"]},
              m.type(), m.root().attrs);
}

// TensorRT takes only a pair, with one fixed scale.
bool QuantizesOtherwise(const Emitter&, const Match& m) {
  const Node& node = m.root();
  const Node* user = m.OnlyUser(node.output());
  return IsUnlikeTensorRts(node, m.type().dtype) ||
         node.input(1)->constant() == nullptr || node.input(1)->rank() > 0 ||
         user == nullptr || !user->Is(kDequantizeLinear) ||
         IsUnlikeTensorRts(*user, m.type().dtype);
}

Value* MultiplyWideIntegers(Emitter& e, const Match& m) {
  return e.Op(kMatMul,
              {e.Cast(m["a"], DType::kI32), e.Cast(m["b"], DType::kI32)},
              m.type());
}

}  // namespace

Rows QuantizationRows() {
  Rows rows = {
      {.name = "unsigned-weights",
       .reason = "Quantized weights are of i8 or i4",
       .pattern = DequantizedWeight(),
       .when =
           [](const Emitter&, const Match& m) {
             return IsUnlikeTensorRts(m.root(), m["codes"]->dtype());
           },
       .rewrite = DequantizeSigned},
      {.name = "asymmetric-activations",
       .reason = "Activations are quantized to i8 with one fixed scale and no "
                 "zero point, just before DequantizeLinear",
       .pattern = Op(kQuantizeLinear),
       .when = QuantizesOtherwise,
       .rewrite =
           [](Emitter& e, const Match& m) {
             return QuantizeByArithmetic(e, m.root());
           }},
      {.name = "computed-codes",
       .reason = "DequantizeLinear reads a weight or a QuantizeLinear",
       .pattern = Op(kDequantizeLinear),
       .when =
           [](const Emitter&, const Match& m) {
             const Value* codes = m.root().input();
             return codes->constant() == nullptr &&
                    codes->DefinedBy(kQuantizeLinear) == nullptr;
           },
       .rewrite =
           [](Emitter& e, const Match& m) {
             return DequantizeByArithmetic(e, m.root());
           }},
      {.name = "product-of-bytes",
       .reason = "MatMulInteger is missing",
       .pattern = Op(kMatMulInteger, {"a", "b"}),
       .rewrite = MultiplyWideIntegers},
  };
  // The refusals name what is wrong with a file that has such nodes.
  for (Workaround& row : rows) row.is_obstacle = false;
  rows.push_back({.name = "casts-of-f8",
                  .reason = "Cast takes and gives no 8-bit float",
                  .pattern = Op(kCast, {"x"}),
                  .when =
                      [](const Emitter&, const Match& m) {
                        return m["x"]->dtype() == DType::kF8E4M3 ||
                               m.type().dtype == DType::kF8E4M3;
                      },
                  .reads = Workaround::Reads::kElementTypes});
  return rows;
}

}  // namespace ferry::onnx_backend::tensorrt
