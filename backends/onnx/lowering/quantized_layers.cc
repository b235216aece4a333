// Quantized products and lookups, in the forms that runtimes fuse.

#include <string>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/backends/onnx/packing.h"

namespace ferry::onnx_backend {
namespace {

Value* Stored(Emitter& e, const Value* like, const HostTensor& elements) {
  Value* constant = e.Constant(elements);
  constant->name = like->name;
  return constant;
}

// With a column for each output, as a product reads it.
Value* ByColumns(Emitter& e, const Primitive& p, std::string_view name) {
  const Value* matrix = p.tensor(name);
  HostTensor elements = matrix->constant()->Permute({1, 0});
  if (name != "codes" && elements.shape()[0] == 1)
    elements = elements.Reshape({elements.shape()[1]});
  if (name != "scales" && p.integer("bits") == 4)
    elements = AsNibbles(elements);
  return Stored(e, matrix, elements);
}

Value* DynamicProduct(Emitter& e, const Primitive& p) {
  Value* x = p.tensor("unrounded");
  const std::vector<Value*> rounded =
      e.Multi(kDynamicQuantizeLinear, {x},
              {{DType::kU8, x->shape()}, {DType::kF32}, {DType::kU8}});
  Value* sums = e.Op(kMatMulInteger,
                     {rounded[0], ByColumns(e, p, "codes"), rounded[2],
                      ByColumns(e, p, "zero_points")},
                     {DType::kI32, p.type().shape});
  return e.Zip(kMul, e.Cast(sums, DType::kF32),
               e.Zip(kMul, rounded[1], ByColumns(e, p, "scales")));
}

Arg LowerQuantizedProduct(Emitter& e, const Primitive& p) {
  const bool has_blocks = p.tensor("scales")->shape()[1] != 1;
  const int opset = has_blocks || p.integer("bits") == 4 ? 21 : 13;
  if (e.opset() < opset) return p.NeedsOpset(opset);
  if (p.arg("activations").text() == "dynamic") return DynamicProduct(e, p);
  Value* codes = ByColumns(e, p, "codes");
  Value* weight =
      e.Op(kDequantizeLinear,
           {codes, ByColumns(e, p, "scales"), ByColumns(e, p, "zero_points")},
           {DType::kF32, codes->shape()},
           has_blocks ? Attributes{{"axis", 0}, {"block_size", p.arg("block")}}
                      : Attributes{{"axis", 1}});
  // A copy that the optimizer leaves alone, and that no runtime fuses across.
  if (p.arg("activations").text() == "float")
    weight = e.Like("::Concat", {weight}, {{"axis", 0}});
  return e.Op(kMatMul, {p.self(), weight}, p.type());
}

// Gather takes no 4-bit type, so it reads bytes that hold two codes.
Value* GatherNibbles(Emitter& e, const Primitive& p, const Shape& rows) {
  const Value* codes = p.tensor("codes");
  const int64_t bytes = codes->shape()[1].offset() / 2;
  const absl::StatusOr<HostTensor> packed =
      PackRows(*codes->constant(), 4, bytes);
  if (!packed.ok()) return p.Refuse(std::string(packed.status().message()));
  const Shape shape = Joined(rows, {bytes, 1});
  const Formula pairs =
      Formula(
          e, e.Reshape(
                 e.Op(kGather, {Stored(e, codes, *packed), p.tensor("indices")},
                      {DType::kU8, Joined(rows, {bytes})}),
                 shape))
          .To(DType::kF32);
  const Formula high = (pairs / 16).Apply(kFloor);
  return e.Op(kConcat, {(pairs - high * 16).value(), high.value()},
              {DType::kF32, Joined(rows, {bytes, 2})},
              {{"axis", std::ssize(rows) + 1}});
}

Arg LowerQuantizedRows(Emitter& e, const Primitive& p) {
  Value* indices = p.tensor("indices");
  const Shape& rows = indices->shape();
  const Expr &width = p.tensor("codes")->shape()[1],
             &blocks = p.tensor("scales")->shape()[1];
  const bool packs = p.integer("bits") == 4;
  if (width.offset() % p.integer("block") != 0 ||
      (packs && (p.flag("tied") || width.offset() % 2 != 0 ||
                 !IsUnsigned(p.tensor("codes")->dtype()))))
    return p.Refuse("has no standard form for these blocks");
  const auto gather = [&](std::string_view name) {
    Value* matrix = p.flag("tied") ? ByColumns(e, p, name) : p.tensor(name);
    const Expr& count = p.tensor(name)->shape()[1];
    if (matrix->rank() == 1)
      return e.Op(kGather, {matrix, indices}, {matrix->dtype(), rows});
    if (!p.flag("tied")) {
      return e.Op(kGather, {matrix, indices},
                  {matrix->dtype(), Joined(rows, {count})});
    }
    Dims order = AxisRange(1, indices->rank() + 1);
    order.push_back(0);
    return e.Transpose(
        e.Op(kGather, {matrix, indices},
             {matrix->dtype(), Joined({count}, rows)}, {{"axis", 1}}),
        order);
  };
  const auto by_block = [&](Value* x, const Expr& size) {
    return Formula(
        e, e.Reshape(e.Cast(x, DType::kF32), Joined(rows, {blocks, size})));
  };
  Value* codes = packs ? GatherNibbles(e, p, rows) : gather("codes");
  if (!p.refusal.empty()) return codes;
  return e.Reshape(((by_block(codes, p.integer("block")) -
                     by_block(gather("zero_points"), 1)) *
                    by_block(gather("scales"), 1))
                       .value(),
                   p.type().shape);
}

constexpr Lowering kQuantizedLayerLowerings[] = {
    {"ferry::quantized_embedding", LowerQuantizedRows},
    {"ferry::quantized_linear", LowerQuantizedProduct}};

}  // namespace

std::span<const Lowering> QuantizedLayerLowerings() {
  return kQuantizedLayerLowerings;
}

}  // namespace ferry::onnx_backend
