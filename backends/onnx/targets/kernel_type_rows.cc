// Casts around the nodes whose type ONNX Runtime's CPU provider has no kernel
// for.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

using Types = std::vector<DType>;

// Whether this input holds the operator's data, and not indices, sizes or
// flags.
bool IsData(const Node& node, size_t input) {
  constexpr OpName kOnlyFirst[] = {
      kCumSum,    kReduceL1, kReduceMax, kReduceMean, kReduceMin, kReduceProd,
      kReduceSum, kResize,   kTile,      kTopK,       kTrilu};
  if (node.Is(kWhere)) return input > 0;
  if (node.Is(kPad) || node.Is(kScatterElements)) return input != 1;
  if (node.Is(kRoiAlign)) return input != 2;
  if (node.Is(kLSTM) || node.Is(kGRU) || node.Is(kRNN)) return input != 4;
  return input == 0 || !node.op.IsAnyOf(kOnlyFirst);
}

// The same for an output.
bool GivesData(const Node& node, size_t output) {
  constexpr OpName kNever[] = {
      kArgMax, kArgMin, kEqual, kGreater, kIsInf, kIsNaN, kLess, kLessOrEqual,
  };
  return !node.op.IsAnyOf(kNever) &&
         (output == 0 || !(node.Is(kTopK) || node.Is(kMaxPool)));
}

DType DataTypeOf(const Node& node) {
  return node.input(node.Is(kWhere) ? 1 : 0)->dtype();
}

DType NearestOf(const Types& kernels, DType dtype) {
  while (std::ranges::count(kernels, dtype) == 0) {
    dtype = IsFloat(dtype)         ? DType::kF32
            : dtype == DType::kI64 ? DType::kF64
            : SizeOf(dtype) < 4    ? DType::kI32
                                   : DType::kI64;
  }
  return dtype;
}

Replacement ComputeIn(DType used, Emitter& e, const Node& node) {
  const DType given = DataTypeOf(node);
  if (IsFloat(used) && SizeOf(used) <= SizeOf(given))
    e.NoteLostPrecision(absl::StrCat(node.op, " on ", given, " in ", used));
  std::vector<Arg> inputs = node.args;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].value() != nullptr && IsData(node, i))
      inputs[i] = e.Cast(inputs[i].value(), used);
  }
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (size_t i = 0; i < node.outputs.size(); ++i)
    types.push_back({GivesData(node, i) ? used : node.output(i)->dtype(),
                     node.output(i)->shape()});
  std::vector<Value*> outputs =
      e.Multi(node.op, std::move(inputs), types, node.attrs);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = e.Cast(outputs[i], node.output(i)->dtype());
  return outputs;
}

Workaround OnlyFor(std::string name, const Types& kernels,
                   const std::vector<OpName>& ops,
                   Workaround::Stage stage = Workaround::Stage::kPlain) {
  const auto join = [](const auto& items) {
    return absl::StrJoin(items, ", ", [](std::string* out, const auto& item) {
      absl::StrAppend(out, item);
    });
  };
  return {.name = std::move(name),
          .reason = absl::StrCat(
              join(ops), ": kernels at every opset only for ", join(kernels)),
          .seen_in = kInBoth,
          .pattern = Op(ops).Where([=](const Value& y) {
            return std::ranges::count(kernels, DataTypeOf(*y.producer)) == 0;
          }),
          .rewrite =
              [=](Emitter& e, const Match& m) {
                return ComputeIn(NearestOf(kernels, DataTypeOf(m.root())), e,
                                 m.root());
              },
          .stage = stage,
          .reads = Workaround::Reads::kElementTypes};
}

}  // namespace

// An operator that is not listed takes every type. f16 is listed wherever ONNX
// Runtime casts it to f32 by itself.
Rows KernelTypeRows() {
  using enum DType;
  const Types all_but_bf16 = {kF16, kF32, kF64, kBool, kI8,  kI16,
                              kI32, kI64, kU8,  kU16,  kU32, kU64};
  return {
      OnlyFor("types-of-layers", {kF16, kF32},
              {kAcos,
               kAcosh,
               kAsin,
               kAsinh,
               kAtan,
               kAtanh,
               kAttention,
               kAveragePool,
               kConv,
               kConvTranspose,
               kCos,
               kCosh,
               kElu,
               kErf,
               kGRU,
               kGelu,
               kGlobalAveragePool,
               kGridSample,
               kHardSigmoid,
               kHardSwish,
               kInstanceNormalization,
               kLSTM,
               kLeakyRelu,
               kPRelu,
               kRNN,
               kResize,
               kSinh,
               kSoftplus,
               kTan}),
      OnlyFor("types-of-functions", {kF16, kF32, kF64},
              {kBatchNormalization,
               kCeil,
               kExp,
               kFloor,
               kGemm,
               kIsNaN,
               kLayerNormalization,
               kLog,
               kLogSoftmax,
               kMaxPool,
               kReciprocal,
               kReduceL1,
               kReduceMean,
               kRelu,
               kRound,
               kSigmoid,
               kSin,
               kSoftmax,
               kSqrt,
               kTanh}),
      OnlyFor("types-without-f16", {kF32, kF64}, {kIsInf, kRoiAlign}),
      OnlyFor("types-of-arithmetic", {kF16, kF32, kF64, kI32, kI64},
              {kAbs,       kAdd,     kArgMax,    kArgMin,      kClip,
               kDiv,       kGreater, kLess,      kLessOrEqual, kMatMul,
               kMax,       kMin,     kMod,       kMul,         kNeg,
               kPad,       kPow,     kReduceMax, kReduceMin,   kReduceProd,
               kReduceSum, kSign,    kSub,       kTopK,        kWhere}),
      OnlyFor("types-of-accumulation", {kF32, kF64, kI32, kI64},
              {kCumSum, kScatterElements}),
      OnlyFor("types-of-equal", {kF16, kF32, kF64, kBool, kI32, kI64},
              {kEqual}),
      OnlyFor("types-of-trilu", {kF16, kF32, kF64, kBool, kI64}, {kTrilu}),
      OnlyFor("types-of-repeats", all_but_bf16, {kExpandOp, kTile}),
      // Before opset 14, reshaping what may be empty takes a Tile.
      OnlyFor("types-of-final-repeats", all_but_bf16, {kTile},
              Workaround::Stage::kFinal),
  };
}

}  // namespace ferry::onnx_backend
