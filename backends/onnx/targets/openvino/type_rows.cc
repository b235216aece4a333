// The element types that OpenVINO computes in another: f64 in f32, i64 in i32,
// and some integer operators in f32.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

using enum DType;

// The stage for a row that looks at other nodes before they change to f32.
constexpr Stage kWhileInF64 = Stage::kBigOperators;

// Whether an operand is a constant of this type with such an element.
bool ReadsConstant(const Node& node, DType dtype, bool (*holds)(double)) {
  return std::ranges::any_of(node.args, [&](const Arg& arg) {
    const Value* x = arg.value();
    return x != nullptr && x->dtype() == dtype && x->constant() != nullptr &&
           std::ranges::any_of(x->constant()->ToDoubles(), holds);
  });
}

// OpenVINO saturates a constant that it narrows, which does a bound no harm.
bool TakesBounds(const Node& node) {
  constexpr OpName kBounded[] = {kClip, kLoop, kMax, kMin, kSlice};
  return node.op.IsAnyOf(kBounded);
}

bool IsBeyondF32(double x) {
  return std::isfinite(x) && std::abs(x) > std::numeric_limits<float>::max();
}

bool IsBeyondI32(double x) {
  return x < std::numeric_limits<int32_t>::min() ||
         x > std::numeric_limits<int32_t>::max();
}

bool ReadsHugeFloat(const Emitter&, const Match& m) {
  return !TakesBounds(m.root()) && ReadsConstant(m.root(), kF64, IsBeyondF32);
}

bool ReadsWideInteger(const Emitter&, const Match& m) {
  return !TakesBounds(m.root()) &&
         std::ranges::any_of(std::array{kI64, kU32, kU64}, [&](DType dtype) {
           return ReadsConstant(m.root(), dtype, IsBeyondI32);
         });
}

// Beyond it, f32 does not hold every integer.
bool IsBeyond24Bits(double x) { return std::abs(x) > 0x1p24; }

bool DividesByLargeInteger(const Emitter&, const Match& m) {
  return ReadsConstant(m.root(), kI64, IsBeyond24Bits) ||
         ReadsConstant(m.root(), kI32, IsBeyond24Bits);
}

bool IsInexactInF32(double x) {
  return std::isfinite(x) && !IsBeyondF32(x) && static_cast<float>(x) != x;
}

// Whether a number that f32 cannot hold goes into the f64 scalar `x`.
bool HasInexactFactor(const Value* x, absl::flat_hash_set<const Value*>& seen) {
  if (x->producer == nullptr || x->rank() > 0 || !seen.insert(x).second)
    return false;
  bool found = ReadsConstant(*x->producer, kF64, IsInexactInF32);
  x->producer->ForEachOperand(
      [&](const Value* operand) { found |= HasInexactFactor(operand, seen); });
  return found;
}

bool DefinesInexactSize(const Emitter&, const Match& m) {
  absl::flat_hash_set<const Value*> seen;
  const Node* user = m.OnlyUser(m.root().output());
  return user != nullptr && user->Is(kDefineOp) &&
         HasInexactFactor(m.root().output(), seen);
}

bool IsBelowF32Epsilon(double x) {
  return x > 0 && x < std::numeric_limits<float>::epsilon();
}

// Whether `flag` is decided by a comparison of f64 with so small a number.
bool TestsTinyDifference(const Value* flag) {
  const Node* node = flag->producer;
  if (node == nullptr || IsFloat(flag->dtype())) return false;
  if (node->Is(kLess) || node->Is(kLessOrEqual) || node->Is(kGreater))
    return ReadsConstant(*node, kF64, IsBelowF32Epsilon);
  return std::ranges::any_of(node->args, [](const Arg& arg) {
    return arg.value() != nullptr && TestsTinyDifference(arg.value());
  });
}

bool MayNeverConverge(const Emitter&, const Match& m) {
  constexpr double kFewTrips = 10'000;
  const Value* trips = m.root().input(0);
  return (trips == nullptr || Filling(trips).value_or(INFINITY) > kFewTrips) &&
         !m.root().regions.empty() &&
         TestsTinyDifference(m.root().regions[0].results[0]);
}

bool ComputesInF64(const Emitter&, const Match& m) {
  const Node& node = m.root();
  if (node.Is(kCast) || node.Is(kConstantOp) || !node.regions.empty() ||
      HasEffect(node) || node.op.find("::") != std::string::npos)
    return false;
  bool found = false;
  node.ForEachOperand([&](const Value* x) { found |= x->dtype() == kF64; });
  return found;
}

Value* InF32(Emitter& e, Value* x) {
  if (x->constant() != nullptr && x->rank() == 0) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    const double number = x->constant()->ToDoubles()[0];
    return e.Scalar(
        IsBeyondF32(number) ? std::copysign(kLargest, number) : number, kF32);
  }
  const Node* cast = x->DefinedBy(kCast);
  return e.Cast(cast != nullptr ? cast->input() : x, kF32);
}

// OpenVINO would do the same. In the file, verification sees it on any device.
Replacement ComputeInF32(Emitter& e, const Match& m) {
  const Node& node = m.root();
  e.NoteLostPrecision("f64 in f32");
  std::vector<Arg> inputs = node.args;
  for (Arg& input : inputs) {
    if (input.value() != nullptr && input.value()->dtype() == kF64)
      input = InF32(e, input.value());
  }
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (const auto& y : node.outputs)
    types.push_back({y->dtype() == kF64 ? kF32 : y->dtype(), y->shape()});
  std::vector<Value*> results =
      e.Multi(node.op, std::move(inputs), types, node.attrs);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = e.Cast(results[i], node.output(i)->dtype());
  return results;
}

}  // namespace

Rows TypeRows() {
  return {
      SharedRow("types-of-layers",
                "Layers and trigonometric functions take bf16 only from opset "
                "22, and no integers"),
      SharedRow("types-of-functions",
                "Sin takes bf16 only from opset 22, and MaxPool takes no long "
                "integers"),
      SharedRow("types-of-arithmetic",
                "Arithmetic takes no bool, and on 8 bits it saturates where it "
                "should wrap around"),
      SharedRow("types-of-accumulation",
                "CumSum takes no short integers, and ScatterElements cannot "
                "reduce bool"),
      {.name = "constants-beyond-f32",
       .reason = "f64 is computed in f32, which cannot hold this constant",
       .seen_in = kIn2026,
       .pattern = AnyOp(),
       .when = ReadsHugeFloat,
       .reads = Reads::kElementTypes},
      {.name = "sizes-from-f64",
       .reason =
           "f64 is computed in f32, so some sizes that are scaled by this "
           "factor round differently; compute the size in integers",
       .seen_in = kIn2026,
       .pattern = Op(kCast).Where(OfType(kI64)),
       .when = DefinesInexactSize,
       .stage = kWhileInF64},
      {.name = "convergence-in-f64",
       .reason = "f64 is computed in f32, which may never get as precise as "
                 "this loop waits for",
       .seen_in = kIn2026,
       .pattern = Op(kLoop),
       .when = MayNeverConverge,
       .stage = kWhileInF64,
       .reads = Reads::kElementTypes},
      {.name = "f64",
       .reason = "f64 is computed in f32",
       .seen_in = kIn2026,
       .pattern = AnyOp(),
       .when = ComputesInF64,
       .rewrite = ComputeInF32,
       .reads = Reads::kElementTypes},
      {.name = "constants-beyond-i32",
       .reason = "Integers have at most 32 bits, which cannot hold this "
                 "constant",
       .seen_in = kIn2026,
       .pattern = AnyOp(),
       .when = ReadsWideInteger,
       .reads = Reads::kElementTypes},
      {.name = "large-divisors",
       .reason = "Div and Mod compute integers in f32, which is inexact for a "
                 "constant beyond 2^24",
       .seen_in = kIn2026,
       .pattern = Op({kDiv, kMod}),
       .when = DividesByLargeInteger,
       .reads = Reads::kElementTypes},
  };
}

}  // namespace ferry::onnx_backend::openvino
