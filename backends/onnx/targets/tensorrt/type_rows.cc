// The element types that TensorRT lacks, for some operators or for all.

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

using enum DType;

constexpr OpName kQuantizers[] = {"QuantizeLinear", "DequantizeLinear"};

// Whether an operand or an output of the node has such a type.
bool Touches(const Node& node, absl::FunctionRef<bool(DType)> holds) {
  bool found = false;
  node.ForEachOperand([&](const Value* x) { found |= holds(x->dtype()); });
  for (const auto& output : node.outputs) found |= holds(output->dtype());
  return found;
}

// Whether a copy of the node with other types can replace it.
bool CanBeRetyped(const Node& node) {
  return node.regions.empty() && !HasEffect(node) &&
         node.op.find("::") == std::string::npos;
}

// A copy of the node that computes in `carrier(type)` in place of each type.
// `enter` converts an operand whose type changes. The outputs are not converted
// back.
std::vector<Value*> Retyped(Emitter& e, const Node& node,
                            absl::FunctionRef<DType(DType)> carrier,
                            absl::FunctionRef<Value*(Value*)> enter) {
  std::vector<Arg> inputs = node.args;
  // The later operands of Resize are sizes.
  for (Arg& input :
       std::span(inputs).first(node.Is(kResize) ? 1 : inputs.size())) {
    Value* x = input.value();
    if (x != nullptr && carrier(x->dtype()) != x->dtype()) input = enter(x);
  }
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (const auto& output : node.outputs)
    types.push_back({carrier(output->dtype()), output->shape()});
  return e.Multi(node.op, std::move(inputs), types, node.attrs);
}

std::vector<Value*> CastBack(Emitter& e, const Node& node,
                             std::vector<Value*> results) {
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = e.Cast(results[i], node.output(i)->dtype());
  return results;
}

// Computes in `used` what has the type of the first operand.
Replacement ComputedIn(DType used, Emitter& e, const Node& node) {
  const DType given = node.input()->dtype();
  return CastBack(
      e, node,
      Retyped(
          e, node, [&](DType dtype) { return dtype == given ? used : dtype; },
          [&](Value* x) { return e.Cast(x, used); }));
}

// A node of these operators whose first operand has such a type.
Pattern Taking(const std::vector<OpName>& ops, bool (*holds)(DType)) {
  return Op(ops).Where(
      [=](const Value& y) { return holds(y.producer->input()->dtype()); });
}

Value* CompareAsIntegers(Emitter& e, const Match& m) {
  return e.Op(kEqual, {e.Cast(m["a"], kI32), e.Cast(m["b"], kI32)}, m.type());
}

Value* FindInFloats(Emitter& e, const Match& m) {
  return e.Op(kNonZero, {e.Cast(m.root().input(), kF32)}, m.type());
}

Value* MultiplyAndSum(Emitter& e, const Match& m) {
  const Node& node = m.root();
  Value *a = node.input(0), *b = node.input(1);
  if (a->rank() < 2 || b->rank() < 2 ||
      m.attr("alpha").AsDouble().value_or(1) != 1 ||
      m.attr("beta").AsDouble().value_or(1) != 1) {
    return nullptr;
  }
  if (m.attr("transA").AsInt() == 1) a = e.SwapAxes(a, 0, 1);
  if (m.attr("transB").AsInt() == 1) b = e.SwapAxes(b, 0, 1);
  const Formula sums =
      (Formula(e, e.Reshape(a, Joined(a->shape(), {1}))) *
       Formula(e, e.Reshape(b, WithAxis(b->shape(), b->rank() - 2, 1))))
          .Reduce(kReduceSum, {m.type().rank() - 1}, false);
  return (node.input(2) != nullptr ? sums + Formula(e, node.input(2)) : sums)
      .value();
}

Value* ClipByComparing(Emitter& e, const Match& m) {
  Value* x = m["min"] != nullptr ? e.Extreme(kMax, m["x"], m["min"]) : m["x"];
  return m["max"] != nullptr ? e.Extreme(kMin, x, m["max"]) : x;
}

Replacement LayerInFloats(Emitter& e, const Match& m) {
  const DType given = m.root().input()->dtype();
  if (SizeOf(given) > 2 || !m.root().Is(kResize))
    e.NoteLostPrecision(absl::StrCat(m.root().op, " on ", given, " in f32"));
  return ComputedIn(kF32, e, m.root());
}

// The integer type that stands in for `dtype`, or else that itself.
DType WideInteger(DType dtype) {
  if (dtype == kI8 || dtype == kU8 || dtype == kI16 || dtype == kU16)
    return kI32;
  return dtype == kU32 ? kI64 : dtype;
}
bool IsNarrow(DType dtype) { return WideInteger(dtype) != dtype; }

// Wraps integers into the range of `narrow`, as its own overflow would.
Value* Wrapped(Emitter& e, Value* value, DType narrow) {
  const Formula x(e, value), span = x.Number(std::ldexp(1, BitsOf(narrow)));
  const auto lowest = static_cast<double>(LowestInteger(narrow));
  return (IsUnsigned(narrow) ? x.Apply(kMod, span)
                             : (x - lowest).Apply(kMod, span) + lowest)
      .value();
}

// The rewrite below leaves each narrow value as a Cast of a wide one that is in
// range. Its readers skip that Cast, which then stays only before an output.
Value* Widened(Emitter& e, Value* x) {
  const DType wide = WideInteger(x->dtype());
  if (wide == x->dtype()) return x;
  if (x->constant() != nullptr) return e.Constant(x->constant()->Cast(wide));
  const Node* cast = x->DefinedBy(kCast);
  return cast != nullptr && cast->input()->dtype() == wide ? cast->input()
                                                           : e.Cast(x, wide);
}

// Whether the node is a Cast that only converts an input or an output of u8.
bool ConvertsAPort(const Match& m) {
  if (!m.root().Is(kCast)) return false;
  const Value *x = m.root().input(), *y = m.root().output();
  return (!IsNarrow(x->dtype()) ||
          (x->dtype() == kU8 && x->producer == nullptr)) &&
         (!IsNarrow(y->dtype()) ||
          (y->dtype() == kU8 && m.IsUsedOnce(y) && m.OnlyUser(y) == nullptr));
}

bool ComputesOnNarrow(const Emitter&, const Match& m) {
  const Node& node = m.root();
  return !node.Is(kConstantOp) && !node.op.IsAnyOf(kQuantizers) &&
         Touches(node, IsNarrow) && !ConvertsAPort(m);
}

// A Cast of integers to u8 must wrap, even before an output.
bool NeedsWideIntegers(const Emitter& e, const Match& m) {
  const Node& node = m.root();
  return CanBeRetyped(node) &&
         (ComputesOnNarrow(e, m) ||
          (node.Is(kCast) && IsInteger(node.input()->dtype()) &&
           IsNarrow(m.type().dtype)));
}

Value* CastThroughWide(Emitter& e, Value* x, DType to) {
  if (x->constant() != nullptr && IsInteger(x->dtype()) && !IsNarrow(to))
    return e.Constant(x->constant()->Cast(to));
  const bool fits = x->dtype() == kBool;
  x = Widened(e, x);
  if (!IsNarrow(to)) return e.Cast(x, to);
  if (x->dtype() != kI64) x = e.Cast(x, WideInteger(to));
  return e.Cast(e.Cast(fits ? x : Wrapped(e, x, to), WideInteger(to)), to);
}

Replacement InWideIntegers(Emitter& e, const Match& m) {
  constexpr OpName kStayInRange[] = {kConcat,    kDepthToSpace, kExpand,
                                     kFlatten,   kGather,       kGatherElements,
                                     kGatherND,  kIdentity,     kMax,
                                     kMin,       kPad,          kReshape,
                                     kSlice,     kSplit,        kSqueeze,
                                     kTile,      kTranspose,    kTrilu,
                                     kUnsqueeze, kWhere};
  const Node& node = m.root();
  if (node.Is(kCast)) return CastThroughWide(e, node.input(), m.type().dtype);
  std::vector<Value*> results =
      Retyped(e, node, WideInteger, [&](Value* x) { return Widened(e, x); });
  for (size_t i = 0; i < results.size(); ++i) {
    if (IsNarrow(m.type(i).dtype) && !node.op.IsAnyOf(kStayInRange))
      results[i] = Wrapped(e, results[i], m.type(i).dtype);
  }
  return CastBack(e, node, std::move(results));
}

bool IsDouble(DType dtype) { return dtype == kF64; }

// As with narrow integers, readers skip the Cast back to f64.
Value* AsSingle(Emitter& e, Value* x) {
  const Node* cast = x->DefinedBy(kCast);
  return x->dtype() == kF64 && cast != nullptr && cast->input()->dtype() == kF32
             ? cast->input()
             : e.Cast(x, kF32);
}

// A copy, or a Cast between f32 and f64, is nothing to TensorRT. Those stay at
// the edges of a graph.
bool ComputesOnDoubles(const Emitter&, const Match& m) {
  const Node& node = m.root();
  if (!CanBeRetyped(node) || node.Is(kIdentity) || !Touches(node, IsDouble))
    return false;
  if (!node.Is(kCast)) return true;
  return node.input()->dtype() != kF32 &&
         (m.type().dtype != kF32 || node.input()->DefinedBy(kCast) != nullptr);
}

// A finite number stays finite, as it does in TensorRT's own conversion.
HostTensor InSinglePrecision(const HostTensor& tensor) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  std::vector<double> elements = tensor.ToDoubles();
  for (double& element : elements) {
    if (std::isfinite(element))
      element = std::clamp(element, -kLargest, kLargest);
  }
  return HostTensor::FromDoubles(kF32, tensor.shape(), elements);
}

Replacement InSingles(Emitter& e, const Match& m) {
  const Node& node = m.root();
  const auto enter = [&](Value* x) { return AsSingle(e, x); };
  e.NoteLostPrecision("f64 in f32");
  if (node.Is(kConstantOp))
    return e.Cast(e.Constant(InSinglePrecision(*node.arg(0).tensor())), kF64);
  if (node.Is(kCast)) return e.Cast(enter(node.input()), m.type().dtype);
  return CastBack(
      e, node,
      Retyped(
          e, node, [](DType dtype) { return dtype == kF64 ? kF32 : dtype; },
          enter));
}

bool HasNoCounterpart(DType dtype) {
  constexpr DType kAbsent[] = {kU64,    kString,   kC64, kC128, kF8E4M3Uz,
                               kF8E5M2, kF8E5M2Uz, kU4,  kU2,   kI2};
  return std::ranges::count(kAbsent, dtype) > 0;
}

// A narrow Cast that is left over is refused through the node that reads it.
bool UsesMissingType(const Emitter& e, const Match& m) {
  const Node& node = m.root();
  if (node.Is(kConstantOp)) return false;
  return Touches(node, HasNoCounterpart) ||
         (!node.Is(kCast) && ComputesOnNarrow(e, m)) ||
         (node.op.IsAnyOf(kQuantizers) &&
          (node.input()->dtype() == kI32 || Touches(node, [](DType dtype) {
             return IsNarrow(dtype) && dtype != kI8;
           })));
}

}  // namespace

absl::Status CopyByteOutputs(OnnxProgram& model) {
  Block& graph = model.program.graph;
  for (Value*& result : graph.results) {
    if (result->dtype() == kU8 &&
        (result->producer == nullptr || result->constant() != nullptr ||
         std::ranges::count(graph.results, result) > 1)) {
      result = graph.Append(kIdentity, {result}, {result->type})->output();
    }
  }
  return absl::OkStatus();
}

Rows TypeRows() {
  const auto is_flag = [](DType dtype) { return dtype == kBool; };
  const auto is_whole = [](DType dtype) {
    return dtype == kBool || IsInteger(dtype);
  };
  const auto computed_in = [](DType used) {
    return [=](Emitter& e, const Match& m) {
      return ComputedIn(used, e, m.root());
    };
  };
  Rows rows = {
      {.name = "equal-of-bool",
       .reason = "Equal takes no bool",
       .pattern = Op(kEqual, {Pattern("a").Where(OfType(kBool)), "b"}),
       .rewrite = CompareAsIntegers},
      {.name = "moves-of-bool",
       .reason = "Pad, DepthToSpace, SpaceToDepth, ReduceMax, ReduceMin and "
                 "the scatters take no bool",
       .pattern = Taking({kDepthToSpace, kPad, kReduceMax, kReduceMin,
                          kScatterElements, kScatterND, "SpaceToDepth"},
                         is_flag),
       .rewrite = computed_in(kI32)},
      {.name = "types-of-non-zero",
       .reason = "NonZero takes only f32 and f16",
       .pattern = Taking({kNonZero},
                         [](DType dtype) {
                           return dtype == kBF16 ||
                                  (IsArithmetic(dtype) && !IsFloat(dtype));
                         }),
       .rewrite = FindInFloats},
      {.name = "layers-of-bf16",
       .reason = "DeformConv, GridSample, Mish and RoiAlign take no bf16",
       .pattern = Taking({"DeformConv", kGridSample, "Mish", kRoiAlign},
                         [](DType dtype) { return dtype == kBF16; }),
       .rewrite = computed_in(kF32)},
      {.name = "product-of-integers",
       .reason = "MatMul and Gemm take no integers",
       .pattern = Taking({kGemm, kMatMul}, IsInteger),
       .rewrite = MultiplyAndSum},
      {.name = "clip-of-integers",
       .reason = "Clip takes no integers",
       .pattern =
           Op(kClip,
              {"x", Pattern("min").Optional(), Pattern("max").Optional()})
               .Where([](const Value& y) { return IsInteger(y.dtype()); }),
       .rewrite = ClipByComparing},
      {.name = "layers-of-integers",
       .reason = "Convolutions, AveragePool, Einsum, Gemm, MatMul, PRelu and "
                 "Resize take only floats",
       .pattern = Taking({kAveragePool, kConv, kConvTranspose, "Einsum", kGemm,
                          kMatMul, kPRelu, kResize},
                         is_whole),
       .rewrite = LayerInFloats},
      // These come last of all, when no pass will make further nodes.
      {.name = "narrow-integers",
       .reason = "u8 is only for inputs and outputs, i8 only for quantization, "
                 "and i16, u16 and u32 are missing",
       .pattern = AnyOp(),
       .when = NeedsWideIntegers,
       .rewrite = InWideIntegers,
       .stage = Stage::kFinal},
      {.name = "doubles",
       .reason = "f64 is computed in f32",
       .pattern = AnyOp(),
       .when = ComputesOnDoubles,
       .rewrite = InSingles,
       .stage = Stage::kFinal},
      {.name = "other-types",
       .reason = "Control flow and functions take no integers of 8 or 16 bits, "
                 "quantization is only to signed types below 16 bits, and u32, "
                 "u64, strings and most 8-bit floats are missing",
       .pattern = AnyOp(),
       .when = UsesMissingType,
       .stage = Stage::kFinal},
  };
  for (Workaround& row : rows) row.reads = Reads::kElementTypes;
  return rows;
}

}  // namespace ferry::onnx_backend::tensorrt
