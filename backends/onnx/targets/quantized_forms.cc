#include "ferry/backends/onnx/targets/quantized_forms.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/base/spill.h"

namespace ferry::onnx_backend {

Pattern DequantizedWeight() {
  return Op(kDequantizeLinear,
            {Constant("codes"), "scale", Pattern("zero").Optional()})
      .As("weight");
}

Pattern MaybeTransposed(const Pattern& weight) {
  return OneOf({weight, Op(kTranspose, {weight}).As("turned")});
}

Value* WithWeight(Emitter& e, const Match& m, Value* weight) {
  std::vector<Arg> inputs = m.root().args;
  inputs[1] = m["turned"] != nullptr
                  ? e.Op(kTranspose, {weight}, m["turned"]->type,
                         m.node("turned").attrs)
                  : weight;
  return e.Multi(m.root().op, std::move(inputs), {m.type()}, m.root().attrs)[0];
}

bool IsDequantized(const Value& x) {
  constexpr OpName kMovers[] = {kBoundaryOp, kFlatten,   kIdentity,  kMaxPool,
                                kPad,        kReshape,   kReshapeOp, kSlice,
                                kSqueeze,    kTranspose, kUnsqueeze};
  const Node* node = x.producer;
  while (node != nullptr && node->op.IsAnyOf(kMovers) &&
         node->input() != nullptr)
    node = node->input()->producer;
  return node != nullptr && node->Is(kDequantizeLinear);
}

bool MaySaturate(const Value& codes) {
  if (codes.dtype() != DType::kI8) return false;
  if (codes.constant() == nullptr) return true;
  constexpr int kSafe = 64;  // 2 * 255 * 64 < 2^15.
  bool beyond = false;
  codes.constant()->Stream([&](int64_t, std::string_view piece) {
    beyond = beyond || std::ranges::any_of(piece, [](char byte) {
               return static_cast<uint8_t>(byte + kSafe) > 2 * kSafe;
             });
  });
  return beyond;
}

Value* ShiftedCodes(Emitter& e, const Value* constant, int offset,
                    DType dtype) {
  const HostTensor shifted =
      HostTensor::Uninitialized(dtype, constant->constant()->shape());
  const int mask = (1 << BitsOf(dtype)) - 1;
  constant->constant()->Stream([&](int64_t start, std::string_view piece) {
    std::ranges::transform(
        piece, shifted.bytes().mutable_data() + start,
        [&](char byte) { return static_cast<char>((byte + offset) & mask); });
  });
  // A rule cannot fail, and the codes are as right in memory as in a file.
  Value* result = e.Constant(Spill(shifted).value_or(shifted));
  result->name = constant->name;
  return result;
}

Formula SpreadParameter(Emitter& e, const Node& node, Value* parameter) {
  const Shape& shape = node.input()->shape();
  int64_t axis = node.attr("axis").AsInt().value_or(1);
  if (axis < 0) axis += std::ssize(shape);
  Value* wide = e.Cast(parameter, DType::kF32);
  if (parameter->rank() == 0) return {e, wide};
  const int64_t block = node.attr("block_size").AsInt().value_or(0);
  if (block == 0) {
    const Shape spread =
        WithSize(Shape(shape.size(), 1), axis, parameter->shape()[0]);
    const HostTensor* known = parameter->constant();
    return {e, known != nullptr && IsArithmetic(known->dtype())
                   ? e.Constant(
                         known->Cast(DType::kF32).Reshape(*StaticDims(spread)))
                   : e.Reshape(wide, spread)};
  }
  return {e, e.Op(kGather,
                  {wide, e.Like(kDiv, {e.Range(shape[axis]), e.Int(block)})},
                  {DType::kF32, shape}, {{"axis", axis}})};
}

Value* QuantizeByArithmetic(Emitter& e, const Node& node) {
  const DType dtype = node.output()->dtype();
  Formula codes = (Formula(e, node.input()).To(DType::kF32) /
                   SpreadParameter(e, node, node.input(1)))
                      .Apply(kRound);
  if (node.input(2) != nullptr)
    codes = codes + SpreadParameter(e, node, node.input(2));
  const auto limit = [&](int64_t code) {
    return e.Scalar(static_cast<double>(code), DType::kF32);
  };
  return e.Cast(e.Like(kClip, {codes.value(), limit(LowestInteger(dtype)),
                               limit(HighestInteger(dtype))}),
                dtype);
}

Value* DequantizeByArithmetic(Emitter& e, const Node& node) {
  Formula y = Formula(e, node.input()).To(DType::kF32);
  if (node.input(2) != nullptr && Filling(node.input(2)) != 0)
    y = y - SpreadParameter(e, node, node.input(2));
  if (Filling(node.input(1)) != 1)
    y = y * SpreadParameter(e, node, node.input(1));
  return y.To(node.output()->dtype()).value();
}

}  // namespace ferry::onnx_backend
