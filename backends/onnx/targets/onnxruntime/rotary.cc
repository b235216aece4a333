// Finds rotary embedding in its common spellings, and writes ONNX Runtime's.

#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rotary_tables.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/backends/onnx/targets/onnxruntime/views.h"

namespace ferry::onnx_backend::contrib {
namespace {

// The one of axes 1 and 2 along which the tables repeat; 0 if there is none.
int64_t HeadAxis(const Shape& x, const Shape& table) {
  for (const int64_t axis : {2, 1}) {
    if (table[axis] == 1 && x[axis].is_constant()) return axis;
  }
  return 0;
}

Value* Rotation(Emitter& e, Value* x, Value* cos, Value* sin,
                bool interleaved) {
  if (cos == nullptr || sin == nullptr || x->dtype() != DType::kF32 ||
      x->rank() != 4 || cos->rank() > 4 || cos->type != sin->type)
    return nullptr;
  const Shape& shape = x->shape();
  const Shape table = Joined(Shape(4 - cos->rank(), 1), cos->shape());
  if (!shape[3].is_constant() || table[3] * 2 != shape[3] ||
      e.Broadcast(shape, WithSize(table, 3, 1)) != shape ||
      HeadAxis(shape, table) == 0 || Product(SubShape(shape, 1)) == 0)
    return nullptr;
  return e.Like(kRotationOp, {x, e.Reshape(cos, table), e.Reshape(sin, table)},
                {{"interleaved", interleaved}});
}

Value* RotationByFactors(Emitter& e, const Match& m, bool interleaved) {
  if (m["x"]->type != m.type()) return nullptr;
  return Rotation(e, m["x"], FactorOfEachPair(e, m["cos"], interleaved),
                  FactorOfEachPair(e, m["sin"], interleaved), interleaved);
}

// What `a` and `b` divide between them along its last axis: as a front and a
// back, or with a step of 2 as its even and odd elements.
Value* WholeOf(const Value* a, const Value* b, int64_t step) {
  const std::optional<AxisPart> first = AsAxisPart(a), second = AsAxisPart(b);
  const int64_t last = a->rank() - 1;
  if (!first || !second || first->whole != second->whole) return nullptr;
  const Expr width = a->shape()[last];
  return first->axis == last && second->axis == last && first->step == step &&
                 second->step == step && first->start == 0 &&
                 (step == 1 ? width : 1) == second->start &&
                 first->whole->shape()[last] == width + b->shape()[last]
             ? first->whole
             : nullptr;
}

Value* RotationOfNeighbours(Emitter& e, const Match& m) {
  const Value* stack = m["stack"];
  if (WholeOf(m["even"], m["odd"], 2) != m["x"] ||
      stack->shape() != Joined(m["even"]->shape(), {2}) ||
      AxisOf(*stack->producer) != stack->rank() - 1 ||
      m["turned"]->type != m.type())
    return nullptr;
  return RotationByFactors(e, m, true);
}

Value* RotationOfParts(Emitter& e, const Match& m) {
  if (AxisOf(m.root()) != 3 || m["a"]->type != m["b"]->type ||
      m["a"]->type != m.root().input(0)->type ||
      m["a"]->type != m.root().input(1)->type)
    return nullptr;
  Value* x = WholeOf(m["a"], m["b"], 1);
  if (x == nullptr)
    x = e.Op(kConcat, {m["a"], m["b"]}, m.type(), m.root().attrs);
  return Rotation(e, x, m["cos"], m["sin"], false);
}

Value* PartialRotation(Emitter& e, const Match& m) {
  Value* x = WholeOf(m["front"], m["back"], 1);
  if (x == nullptr || AxisOf(m.root()) != 3 || !x->shape()[3].is_constant())
    return nullptr;
  return e.Like(kRotationOp, {x, m["cos"], m["sin"]}, m.node("turned").attrs);
}

// The tables are computed for the tokens at hand, so each has its own row.
Value* FuseRotation(Emitter& e, const Match& m) {
  const Shape &shape = m.type().shape, &table = m["cos"]->shape();
  const int64_t head_axis = HeadAxis(shape, table);
  const Expr heads = shape[head_axis], tokens = shape[3 - head_axis],
             rows = table[0] == 1 ? 1 : shape[0];
  const auto as_rows = [&](Value* factors) {
    const Shape full =
        WithSize(WithSize(table, 0, rows), 3 - head_axis, tokens);
    return e.Reshape(e.Expand(factors, full), {rows * tokens, table[3]});
  };
  Value* positions = rows == 1
                         ? e.Ints({0})
                         : e.Reshape(e.Range(rows * tokens), {rows, tokens});
  Value* x = head_axis == 1
                 ? m["x"]
                 : e.Reshape(m["x"], {shape[0], tokens, heads * shape[3]});
  Attributes attributes = m.root().attrs;
  attributes.push_back({"num_heads", heads});
  attributes.push_back({"rotary_embedding_dim", 2 * table[3]});
  return e.Reshape(
      e.Like(kRotary, {x, positions, as_rows(m["cos"]), as_rows(m["sin"])},
             attributes),
      shape);
}

Pattern ProductOf(const Pattern& a, const char* b) {
  return Op(kMul, {a, b}).Commutative().UsedOnce();
}

// Each pair (a, b) of neighbours as (-b, a).
Pattern TurnedNeighbours() {
  const Pattern stack = Op(
      kConcat, {Op(kReshapeOp, {Op(kNeg, {"odd"})}), Op(kReshapeOp, {"even"})});
  return Op(kReshapeOp, {stack.As("stack")}).As("turned");
}

}  // namespace

const Rules& RotationRules() {
  static const absl::NoDestructor rules(Rules{
      {"rotation-of-halves", Op(kRotaryOp, {"x", "cos", "sin"}),
       [](Emitter& e, const Match& m) {
         return RotationByFactors(e, m, false);
       }},
      {"rotation-of-neighbours",
       Op(kAdd, {ProductOf("x", "cos"), ProductOf(TurnedNeighbours(), "sin")})
           .Commutative(),
       RotationOfNeighbours},
      {"rotation-of-parts",
       Op(kConcat,
          {Op(kSub, {ProductOf("a", "cos"), ProductOf("b", "sin")}).UsedOnce(),
           Op(kAdd, {ProductOf("b", "cos"), ProductOf("a", "sin")})
               .Commutative()
               .UsedOnce()}),
       RotationOfParts},
      {"partial-rotation",
       Op(kConcat,
          {Op(kRotationOp, {"front", "cos", "sin"}).As("turned").UsedOnce(),
           "back"}),
       PartialRotation},
  });
  return *rules;
}

const Rules& RotaryFusionRules() {
  static const absl::NoDestructor rules(
      Rules{{"rotary", Op(kRotationOp, {"x", "cos", "sin"}), FuseRotation}});
  return *rules;
}

}  // namespace ferry::onnx_backend::contrib
