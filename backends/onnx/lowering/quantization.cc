#include <cstdint>
#include <optional>
#include <vector>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/backends/onnx/packing.h"

namespace ferry::onnx_backend {
namespace {

// How QuantizeLinear and DequantizeLinear take the scales of a primitive.
struct GridForm {
  // Reshaping them to `given` and expanding that to `shape` makes them fit.
  Shape given, shape;
  Attributes attributes;
};

// The size of a block, or 0 if the scales simply broadcast.
int64_t BlockOf(const Primitive& p) {
  const Value* scale = p.tensor("scale");
  return p.integer("block") > 1 && scale->rank() > 0 &&
                 scale->shape()[p.integer("axis")] != 1
             ? p.integer("block")
             : 0;
}

std::optional<GridForm> FormOf(const Emitter& e, const Primitive& p) {
  const Shape &x = p.self()->shape(), &grid = p.tensor("scale")->shape();
  if (const int64_t block = BlockOf(p)) {
    if (e.opset() < 21) return std::nullopt;
    const int64_t axis = p.integer("axis");
    return GridForm{grid,
                    WithSize(x, axis, grid[axis]),
                    {{"axis", axis}, {"block_size", block}}};
  }
  Dims varying;
  for (size_t i = 0; i < grid.size(); ++i) {
    if (grid[i] != 1) varying.push_back(i);
  }
  if (varying.empty()) return GridForm();
  if (varying.size() > 1 || e.opset() < 13) return std::nullopt;
  const Shape vector = {grid[varying[0]]};
  return GridForm{vector, vector, {{"axis", varying[0]}}};
}

// Runtimes fuse only where the scales are initializers, so they stay such.
Value* InForm(Emitter& e, Value* parameter, const GridForm& form) {
  if (parameter == nullptr || parameter->shape() == form.shape)
    return parameter;
  const HostTensor* known = parameter->constant();
  const std::optional<Dims> given = StaticDims(form.given),
                            shape = StaticDims(form.shape);
  if (known == nullptr || !given || !shape)
    return e.Expand(e.Reshape(parameter, form.given), form.shape);
  Value* constant = e.Constant(known->Reshape(*given).Expand(*shape));
  constant->name = parameter->name;
  return constant;
}

// A scale or zero point that broadcasts against the tensor.
Formula Spread(Emitter& e, const Primitive& p, const char* name, DType dtype) {
  Value* parameter = e.Cast(p.tensor(name), dtype);
  const int64_t block = BlockOf(p), axis = p.integer("axis");
  if (block == 0) return {e, parameter};
  const Expr& size = p.self()->shape()[axis];
  return {
      e, e.Op(kGather, {parameter, e.Like(kDiv, {e.Range(size), e.Int(block)})},
              {dtype, WithSize(parameter->shape(), axis, size)},
              {{"axis", axis}})};
}

Value* ClampCodes(Emitter& e, const Primitive& p, Value* codes, DType dtype) {
  return e.Cast(
      e.Like(kClip, {e.Cast(codes, dtype), e.Scalar(p.integer("low"), dtype),
                     e.Scalar(p.integer("high"), dtype)}),
      p.type().dtype);
}

bool RepeatsConstant(const Value* x) {
  while (x->DefinedBy(kCast) || x->DefinedBy(kExpandOp) ||
         x->DefinedBy(kReshapeOp))
    x = x->producer->input();
  return x->constant() != nullptr;
}

Arg LowerQuantize(Emitter& e, const Primitive& p) {
  using enum DType;
  const DType code = p.type().dtype,
              real = p.self()->dtype() == kF64 ||
                             p.tensor("scale")->dtype() == kF64
                         ? kF64
                         : kF32;
  Value* x = e.Cast(p.self(), real);
  const std::optional<GridForm> form = FormOf(e, p);
  // QuantizeLinear divides, which moves ties. A symmetric scale that comes from
  // the data puts the largest element on one.
  const bool has_ties = p.tensor("scale")->constant() == nullptr &&
                        RepeatsConstant(p.tensor("zero_point"));
  if (!form || has_ties || real == kF64 || SizeOf(code) > 1) {
    // f32 does not hold every i32.
    const DType sum = code == kI32 ? kF64 : real;
    const Formula steps =
        Formula(e, x) * Spread(e, p, "scale", real).Apply(kReciprocal);
    return ClampCodes(
        e, p,
        (steps.Apply(kRound).To(sum) + Spread(e, p, "zero_point", sum)).value(),
        sum);
  }
  Value* codes = e.Op(kQuantizeLinear,
                      {x, e.Cast(InForm(e, p.tensor("scale"), *form), kF32),
                       InForm(e, p.tensor("zero_point"), *form)},
                      p.type(), form->attributes);
  if (p.integer("low") == LowestInteger(code) &&
      p.integer("high") == HighestInteger(code)) {
    return codes;
  }
  // A Clip of the floats would part the node from the layer that it fuses with.
  return ClampCodes(e, p, codes, e.opset() >= 12 ? code : kF32);
}

Value* InNibbles(Emitter& e, Value* constant) {
  if (constant == nullptr) return nullptr;
  Value* narrow = e.Constant(AsNibbles(*constant->constant()));
  narrow->name = constant->name;
  return narrow;
}

Arg LowerDequantize(Emitter& e, const Primitive& p) {
  using enum DType;
  Value *codes = p.self(), *zero = p.tensor("zero_point");
  const DType code = codes->dtype(), result = p.type().dtype;
  const std::optional<GridForm> form = FormOf(e, p);
  if (code == kI32 && zero != nullptr && zero->constant() != nullptr &&
      zero->constant()->ToInts() == Dims(zero->constant()->numel(), 0)) {
    zero = nullptr;
  }
  // ONNX has no zero point for i32.
  if (!form || result == kF64 || SizeOf(code) == 2 ||
      (code == kI32 && zero != nullptr)) {
    const DType real = result == kF64 ? kF64 : kF32,
                exact = code == kI32 ? kF64 : real;
    Formula steps = Formula(e, codes).To(exact);
    if (zero != nullptr) steps = steps - Spread(e, p, "zero_point", exact);
    return (steps.To(real) * Spread(e, p, "scale", real)).To(result).value();
  }
  const DType real = result == kF16 && e.opset() >= 19 ? kF16 : kF32;
  zero = InForm(e, zero, *form);
  if (p.integer("bits") <= 4 && SizeOf(code) == 1 && e.opset() >= 21 &&
      codes->constant() != nullptr &&
      (zero == nullptr || zero->constant() != nullptr)) {
    codes = InNibbles(e, codes);
    zero = InNibbles(e, zero);
  }
  return e.Cast(
      e.Op(kDequantizeLinear,
           {codes, e.Cast(InForm(e, p.tensor("scale"), *form), real), zero},
           {real, p.type().shape}, form->attributes),
      result);
}

constexpr Lowering kQuantizationLowerings[] = {
    {"ferry::dequantize", LowerDequantize}, {"ferry::quantize", LowerQuantize}};

}  // namespace

std::span<const Lowering> QuantizationLowerings() {
  return kQuantizationLowerings;
}

}  // namespace ferry::onnx_backend
