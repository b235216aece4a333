// Finds attention that a model writes out, and takes into the node the factors
// and repeated heads that surround it.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// Added to a score, a number below the first absorbs it in f32. A score that is
// replaced by a number below the second gets no weight beside any other.
constexpr double kAbsorbing = -1e30, kNegligible = -1e9;
constexpr size_t kMaxScoreSteps = 16;

// A node between the product of queries and keys and the softmax.
struct ScoreStep {
  const Node* node;
  size_t scores;  // Which of its operands they are.
};

bool KeepsMatrices(const Node& reshape) {
  const Value *from = reshape.input(), *to = reshape.output();
  return from->rank() >= 2 && to->rank() >= 2 &&
         SubShape(from->shape(), from->rank() - 2) ==
             SubShape(to->shape(), to->rank() - 2);
}

// The operands of this node that may be the scores.
Dims ScoreOperands(const Node& node) {
  const auto beside_number = [&](double most) {
    const size_t first = node.args.size() - 2;
    Dims found;
    for (const size_t i : {first, first + 1}) {
      if (Filling(node.input(2 * first + 1 - i)) <= most &&
          Filling(node.input(2 * first + 1 - i)))
        found.push_back(i);
    }
    return found;
  };
  if (node.Is(kAdd)) return {0, 1};
  if (node.Is(kMul)) return beside_number(std::numeric_limits<float>::max());
  if (node.Is(kWhere)) return beside_number(kNegligible);
  if (node.Is(kMax) && node.args.size() == 2) return beside_number(kAbsorbing);
  const bool first = node.Is(kSub) || node.Is(kTanh) ||
                     (node.Is(kDiv) && Filling(node.input(1))) ||
                     (node.Is(kReshapeOp) && KeepsMatrices(node));
  return first ? Dims{0} : Dims();
}

// Follows `scores` back to their product, and appends the steps on the way.
const Node* FindProduct(const Match& m, const Value* scores,
                        std::vector<ScoreStep>& steps) {
  const Node* node = scores->producer;
  if (node == nullptr || steps.size() > kMaxScoreSteps || scores->rank() < 2 ||
      !m.IsUsedOnce(scores))
    return nullptr;
  // A product with a weight is a linear layer.
  if (node->Is(kMatMul))
    return node->input(0)->rank() >= 2 && node->input(1)->rank() >= 2 &&
                   StoredElements(node->input(1)) == nullptr
               ? node
               : nullptr;
  for (const int64_t i : ScoreOperands(*node)) {
    const Value* operand = node->input(i);
    if (!node->Is(kReshapeOp) && operand->shape() != scores->shape()) continue;
    steps.push_back({node, static_cast<size_t>(i)});
    if (const Node* product = FindProduct(m, operand, steps)) return product;
    steps.pop_back();
  }
  return nullptr;
}

// `x`, which broadcasts to the batch `from`, for the same batch shaped as `to`.
Value* InBatch(Emitter& e, Value* x, const Shape& from, const Shape& to) {
  if (x->rank() < 2)
    x = e.Reshape(x, Joined(Shape(2 - x->rank(), 1), x->shape()));
  const Shape matrix = SubShape(x->shape(), x->rank() - 2);
  return e.Reshape(e.Expand(x, Joined(from, matrix)), Joined(to, matrix));
}

// The scores as outer * tanh(inner * product) + bias, or as
// inner * product + bias while there is no cap.
class ScoreForm {
 public:
  ScoreForm(Emitter& e, Shape batch) : e_(e), batch_(std::move(batch)) {}

  // False if the form cannot express the step.
  bool Take(const ScoreStep& step, bool is_last) {
    const Node& node = *step.node;
    if (node.Is(kReshapeOp)) return true;
    if (node.Is(kTanh)) {
      if (bias_ != nullptr || outer_) return false;
      outer_ = 1;
      return true;
    }
    Value* other = node.input(2 * node.args.size() - 3 - step.scores);
    if (node.Is(kMul) || node.Is(kDiv)) return Scale(node, other);
    if (node.Is(kWhere)) return Fill(step, *Filling(other), is_last);
    if (node.Is(kMax)) {
      if (bias_ != nullptr) bias_ = e_.Zip(kMax, bias_, Aligned(node, other));
      return true;
    }
    other = Aligned(node, node.Is(kSub) ? e_.Like(kNeg, {other}) : other);
    bias_ = bias_ != nullptr ? e_.Zip(kAdd, bias_, other) : other;
    return true;
  }

  Value* Attend(Value* query, Value* key, Value* value) const {
    const double scale = inner_ * outer_.value_or(1);
    if (!std::isnormal(static_cast<float>(scale)) || outer_.value_or(1) <= 0)
      return nullptr;
    Attributes attributes = {
        {"causal", false}, {"groups", 1}, {"scale", scale}};
    if (outer_) attributes.push_back({"softcap", *outer_});
    return e_.Op(kAttentionOp, {query, key, value, bias_},
                 {DType::kF32, Joined(batch_, {query->shape().end()[-2],
                                               value->shape().back()})},
                 attributes);
  }

 private:
  // An operand of `step`, so that it broadcasts to the scores in `batch_`.
  Value* Aligned(const Node& step, Value* x) const {
    const Shape from = BatchOf(step.output());
    const int64_t kept = std::min(x->rank(), 2);
    const Shape matrix =
        Joined(Shape(2 - kept, 1), SubShape(x->shape(), x->rank() - kept));
    if (Product(SubShape(x->shape(), 0, x->rank() - kept)) == 1)
      return e_.Reshape(x, matrix);
    return from == batch_ ? x : InBatch(e_, x, from, batch_);
  }

  bool Scale(const Node& node, Value* number) {
    const double given = *Filling(number),
                 factor = node.Is(kMul) ? given : 1 / given;
    (outer_ ? *outer_ : inner_) *= factor;
    if (bias_ != nullptr)
      bias_ = e_.Zip(node.op, bias_, e_.Scalar(given, DType::kF32));
    // Less would bring a filled score back into play.
    return !filled_ || factor > 1e-4;
  }

  bool Fill(const ScoreStep& step, double filler, bool is_last) {
    if (filler > kAbsorbing) {
      // Only if nothing competes with it does its exact size not matter.
      if (!is_last || bias_ != nullptr) return false;
      filler = kAbsorbing;
    }
    filled_ = true;
    Value *kept = bias_ != nullptr ? bias_ : e_.Scalar(0, DType::kF32),
          *hidden = e_.Scalar(filler, DType::kF32),
          *flag = Aligned(*step.node, step.node->input(0));
    bias_ = step.scores == 1 ? e_.Where(flag, kept, hidden)
                             : e_.Where(flag, hidden, kept);
    return true;
  }

  Emitter& e_;
  const Shape batch_;
  double inner_ = 1;
  std::optional<double> outer_;
  Value* bias_ = nullptr;
  bool filled_ = false;
};

// Models merge batch and heads for their products, or split the heads into
// groups. Runtimes want [batch, head].
Shape BatchAndHeads(const Node& product, const std::vector<ScoreStep>& steps) {
  Shape own = BatchOf(product.output());
  std::vector<const Value*> witnesses = {product.output()};
  for (const ScoreStep& step : steps) witnesses.push_back(step.node->output());
  if (const Node* merged = product.input()->DefinedBy(kReshapeOp);
      merged != nullptr && KeepsMatrices(*merged))
    witnesses.push_back(merged->input());
  for (const Value* witness : witnesses) {
    if (witness->rank() == 4 && Product(BatchOf(witness)) == Product(own))
      return BatchOf(witness);
  }
  // Keys that broadcast along the last of three batch axes serve a group.
  const Value* key = product.input(1);
  if (own.size() == 3 && key->rank() == 5 && key->shape()[2] == 1)
    return {own[0], own[1] * own[2]};
  return own;
}

// Works below changes of the batch, where it cancels the model's own Transpose.
Value* TransposedMatrices(Emitter& e, Value* x) {
  const Node* node = x->producer;
  if (node == nullptr || !(node->Is(kReshapeOp) || node->Is(kExpandOp)) ||
      !KeepsMatrices(*node))
    return e.SwapAxes(x, x->rank() - 2, x->rank() - 1);
  Shape shape = x->shape();
  std::swap(shape.end()[-2], shape.back());
  return e.Op(node->op, {TransposedMatrices(e, node->input())},
              {x->dtype(), shape});
}

Value* WrittenOutAttention(Emitter& e, const Match& m) {
  const Value* weights = m["softmax"];
  const Node& softmax = *weights->producer;
  if (m.type().dtype != DType::kF32 || m["value"]->rank() < 2 ||
      softmax.attr("axis").AsInt() != weights->rank() - 1 ||
      (m["reshaped"] != nullptr && !KeepsMatrices(m.node("reshaped"))) ||
      BatchOf(m.root().input()) != BatchOf(m.root().output()))
    return nullptr;
  std::vector<ScoreStep> steps;
  const Node* product = FindProduct(m, softmax.input(), steps);
  if (product == nullptr) return nullptr;
  const Shape batch = BatchAndHeads(*product, steps),
              given = BatchOf(product->output());
  ScoreForm form(e, batch);
  for (const ScoreStep& step : std::views::reverse(steps)) {
    const auto moves_only = [](const ScoreStep& later) {
      return later.node->Is(kReshapeOp);
    };
    const bool is_last =
        std::all_of(std::as_const(steps).data(), &step, moves_only);
    if (!form.Take(step, is_last)) return nullptr;
  }
  Value* key = TransposedMatrices(e, product->input(1));
  Value* attended =
      form.Attend(InBatch(e, product->input(0), given, batch),
                  InBatch(e, key, given, batch),
                  InBatch(e, m["value"], BatchOf(m.root().output()), batch));
  return attended != nullptr ? e.Reshape(attended, m.type().shape) : nullptr;
}

// `x` before a product with a number, which it multiplies `factor` by. Null if
// there is none.
Value* Unscaled(Emitter& e, const Match& m, const Value* x, double& factor) {
  const Node* node = x->producer;
  if (node == nullptr || !m.IsUsedOnce(x)) return nullptr;
  if (node->Is(kReshapeOp) || node->Is(kTranspose)) {
    Value* inner = Unscaled(e, m, node->input(), factor);
    return inner != nullptr ? e.Op(node->op, {inner}, x->type, node->attrs)
                            : nullptr;
  }
  for (int i = 0; i < (node->Is(kMul) ? 2 : node->Is(kDiv) ? 1 : 0); ++i) {
    const std::optional<double> number = Filling(node->input(1 - i));
    if (!number || node->input(i)->shape() != x->shape()) continue;
    factor *= node->Is(kMul) ? *number : 1 / *number;
    return node->input(i);
  }
  return nullptr;
}

Value* TakeInFactor(Emitter& e, const Match& m) {
  const std::optional<int64_t> size = m["query"]->shape().back().AsInt();
  if (m.type().dtype != DType::kF32 || !size) return nullptr;
  double scale = m.attr("scale").AsDouble().value_or(1 / std::sqrt(*size));
  Value *query = Unscaled(e, m, m["query"], scale),
        *key = Unscaled(e, m, m["key"], scale);
  if ((query == nullptr && key == nullptr) ||
      !std::isnormal(static_cast<float>(scale)))
    return nullptr;
  return e.Op(kAttentionOp,
              {query != nullptr ? query : m["query"],
               key != nullptr ? key : m["key"], m["value"], m["mask"]},
              m.type(), WithAttribute(m.root().attrs, "scale", scale));
}

// The distinct heads of `x`, if each of them is repeated in a run.
Value* DistinctHeads(Emitter& e, Value* x) {
  const Shape& shape = x->shape();
  const Node* reshape = x->DefinedBy(kReshapeOp);
  const Node* expand = (reshape ? reshape->input() : x)->DefinedBy(kExpandOp);
  if (expand == nullptr) return x;
  const Shape &from = expand->input()->shape(), &to = expand->output()->shape();
  if (to.size() < 4 || to.size() > 5) return x;
  const int64_t run = std::ssize(to) - 3;
  if (from != WithSize(to, run, 1) || to[0] != shape[0] ||
      SubShape(to, run + 1) != SubShape(shape, 2))
    return x;
  return e.Reshape(expand->input(), WithSize(shape, 1, run == 2 ? to[1] : 1));
}

Value* GroupHeads(Emitter& e, const Match& m) {
  if (m["query"]->rank() != 4 || m["key"]->rank() != 4 ||
      m["value"]->rank() != 4)
    return nullptr;
  Value *key = DistinctHeads(e, m["key"]),
        *value = DistinctHeads(e, m["value"]);
  const std::optional<int64_t> heads = m["query"]->shape()[1].AsInt(),
                               distinct = key->shape()[1].AsInt();
  if (!heads || distinct.value_or(0) == 0 || value->shape()[1] != *distinct ||
      *heads % *distinct != 0 || *heads / *distinct == m.attr("groups").AsInt())
    return nullptr;
  return e.Op(kAttentionOp, {m["query"], key, value, m["mask"]}, m.type(),
              WithAttribute(m.root().attrs, "groups", *heads / *distinct));
}

Pattern WholeAttention() {
  return Op(kAttentionOp,
            {"query", "key", "value", Pattern("mask").Optional()});
}

Pattern AttentionWeights() {
  const Pattern softmax = Op(kSoftmax).As("softmax").UsedOnce();
  return OneOf({softmax, Op(kReshapeOp, {softmax}).As("reshaped").UsedOnce()});
}

}  // namespace

const Rules& AttentionRules() {
  static const absl::NoDestructor rules(Rules{
      {"written-out-attention", Op(kMatMul, {AttentionWeights(), "value"}),
       WrittenOutAttention},
      {"take-in-factor", WholeAttention(), TakeInFactor},
      {"group-heads", WholeAttention(), GroupHeads},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
