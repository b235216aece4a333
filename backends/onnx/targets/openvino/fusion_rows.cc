// Neighbouring nodes that OpenVINO fuses wrongly. It generates one kernel for
// each group of connected elementwise nodes, and for attention together with
// such nodes. It also merges them into a reduction before them.

#include <algorithm>
#include <cmath>
#include <vector>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"
#include "ferry/core/base/lists.h"

namespace ferry::onnx_backend::openvino {
namespace {

constexpr OpName kElementwise[] = {
    kAbs,   kAdd,         kAnd,       kCast, kCeil,       kClip,  kDiv,
    kElu,   kEqual,       kErf,       kExp,  kFloor,      kGelu,  kGreater,
    kLess,  kLessOrEqual, kLog,       kMax,  kHardSwish,  kMin,   kMod,
    kMul,   kNeg,         kNot,       kOr,   kPow,        kPRelu, kRelu,
    kRound, kSigmoid,     kLeakyRelu, kSign, kReciprocal, kSqrt,  kSub,
    kTanh,  kWhere,       kXor};

bool IsElementwise(const Node* node) {
  return node != nullptr && node->op.IsAnyOf(kElementwise);
}

Pattern Elementwise() {
  return Op(std::vector(std::begin(kElementwise), std::end(kElementwise)));
}

// `node` and the elementwise nodes that lead to it through no other kind.
void CollectGroup(const Node& node, size_t limit,
                  std::vector<const Node*>& group) {
  if (group.size() >= limit || std::ranges::count(group, &node) > 0) return;
  group.push_back(&node);
  node.ForEachOperand([&](const Value* x) {
    if (IsElementwise(x->producer)) CollectGroup(*x->producer, limit, group);
  });
}

// The kernel of a group keeps its values in registers, of which AVX2 has 16.
constexpr size_t kLargestGroup = 16;

std::vector<const Node*> GroupOf(const Node& node) {
  std::vector<const Node*> group;
  CollectGroup(node, kLargestGroup, group);
  return group;
}

Value* CompareWithInfinity(Emitter& e, const Match& m) {
  const bool positive = m.attr("detect_positive").AsInt() != 0,
             negative = m.attr("detect_negative").AsInt() != 0;
  if (!positive && !negative) return nullptr;
  const Formula x(e, m["x"]);
  return Equal(positive && negative ? x.Apply(kAbs) : x,
               positive ? INFINITY : -INFINITY)
      .value();
}

Value* CompareWithItself(Emitter& e, const Match& m) {
  return e.Like(kNot, {e.Test(kEqual, {m["x"], m["x"]})});
}

Value* EndTheGroup(Emitter& e, const Match& m) {
  return Copied(
      e, e.Multi(m.root().op, m.root().args, {m.type()}, m.root().attrs)[0]);
}

bool HasManyConstants(const Node& node) {
  bool found = false;
  node.ForEachOperand([&](const Value* x) {
    found |= x->constant() != nullptr && x->constant()->numel() > 1;
  });
  return found;
}

bool FeedsChannelConstants(const Emitter&, const Match& m) {
  if (m.root().input()->rank() != 3 || ReducedAxes(m.root()).size() != 1)
    return false;
  for (const Node* user = m.OnlyUser(m.root().output());
       IsElementwise(user) && user->output()->shape() == m.type().shape;
       user = m.OnlyUser(user->output())) {
    if (HasManyConstants(*user)) return true;
  }
  return false;
}

Value* ReduceFourAxes(Emitter& e, const Match& m) {
  Value* x = m.root().input();
  return e.Reshape(e.Reduce(m.root().op, e.Reshape(x, Joined(x->shape(), {1})),
                            {ReducedAxes(m.root())[0], 3}, true),
                   m.type().shape);
}

bool FollowsReduction(const Emitter&, const Match& m) {
  bool found = false;
  for (const Node* node : GroupOf(m.root())) {
    node->ForEachOperand([&](const Value* x) {
      found |=
          x->producer != nullptr &&
          (x->producer->op.starts_with("Reduce") || x->producer->Is(kMatMul));
    });
  }
  return found;
}

// The quotient is then whole, however it is rounded.
Value* DivideWithoutRest(Emitter& e, const Match& m) {
  const Formula a(e, m["a"]), b(e, m["b"]),
      rest(e, e.Op(kMod, {m["a"], m["b"]}, m.type(), {{"fmod", 1}}));
  return ((a - rest) / b).value();
}

bool IsAttentionResult(const Value* value) {
  const Node* product = value->DefinedBy(kMatMul);
  return product != nullptr && product->input()->DefinedBy(kSoftmax);
}

bool IsScalarConstant(const Arg& arg) {
  return arg.value() != nullptr && arg.value()->constant() != nullptr &&
         arg.value()->rank() == 0;
}

bool ReadsScalarAfterAttention(const Emitter&, const Match& m) {
  if (m.root().Is(kClip) ||
      std::ranges::none_of(m.root().args, IsScalarConstant))
    return false;
  bool found = false;
  for (const Node* node : GroupOf(m.root()))
    node->ForEachOperand(
        [&](const Value* x) { found |= IsAttentionResult(x); });
  return found;
}

// OpenVINO shares only constants of one shape.
Value* ReadVectors(Emitter& e, const Match& m) {
  std::vector<Arg> inputs = m.root().args;
  for (Arg& input : inputs) {
    if (IsScalarConstant(input))
      input = e.Constant(input.value()->constant()->Reshape({1}));
  }
  return e.Multi(m.root().op, std::move(inputs), {m.type()}, m.root().attrs)[0];
}

}  // namespace

// It is a running sum over one element.
Value* Copied(Emitter& e, Value* x) {
  const DType dtype = x->dtype(), wide = SizeOf(dtype) >= 4 ? dtype
                                         : IsFloat(dtype)   ? DType::kF32
                                                            : DType::kI32;
  Value* row = e.Reshape(e.Cast(x, wide), WithAxis(x->shape(), 0, 1));
  return e.Cast(e.Reshape(e.Like(kCumSum, {row, e.Int(0)}), x->shape()), dtype);
}

Rows FusionRows() {
  return {
      {.name = "fused-is-inf",
       .reason = "IsInf overwrites its operand when it is fused with other "
                 "elementwise nodes",
       .seen_in = kIn2026,
       .pattern = Op(kIsInf, {"x"}),
       .rewrite = CompareWithInfinity},
      {.name = "fused-is-nan",
       .reason = "IsNaN overwrites its operand when it is fused with other "
                 "elementwise nodes",
       .seen_in = kIn2026,
       .pattern = Op(kIsNaN, {"x"}),
       .rewrite = CompareWithItself},
      {.name = "quotient-of-reduction",
       .reason =
           "Div does not truncate integers when it is fused into a reduction",
       .seen_in = kIn2026,
       .pattern = Op(kDiv, {"a", "b"}).Where([](const Value& y) {
         return IsInteger(y.dtype());
       }),
       .when = FollowsReduction,
       .rewrite = DivideWithoutRest},
      {.name = "reduction-before-constants",
       .reason = "A reduction of one of three axes misreads the constants of "
                 "the elementwise nodes that are fused into it",
       .seen_in = kIn2026,
       .pattern = Op({kReduceL2, kReduceMax, kReduceMean, kReduceMin,
                      kReduceProd, kReduceSum}),
       .when = FeedsChannelConstants,
       .rewrite = ReduceFourAxes,
       .stage = Stage::kLate},
      {.name = "long-formula",
       .reason = "A long elementwise formula runs out of registers, or takes "
                 "minutes to compile",
       .seen_in = kIn2026,
       .pattern = Elementwise().Where(OfType(DType::kF32)),
       .when =
           [](const Emitter&, const Match& m) {
             return GroupOf(m.root()).size() >= kLargestGroup;
           },
       .rewrite = EndTheGroup,
       .stage = Stage::kLate},
      {.name = "scalar-around-attention",
       .reason = "A model does not compile if elementwise nodes before and "
                 "after attention share a scalar",
       .seen_in = kIn2026,
       .pattern = Elementwise(),
       .when = ReadsScalarAfterAttention,
       .rewrite = ReadVectors,
       .stage = Stage::kFinal},
  };
}

}  // namespace ferry::onnx_backend::openvino
