// Finds the operators of opset 23 that models spell out in arithmetic.

#include <optional>

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

constexpr int kFirstOpset = 23;

// The axis from which on `mean` averages the squares of `x`. The mean of an
// axis that may be empty is not a ReduceMean, and stays as it is.
std::optional<int64_t> MeanSquareAxis(const Value* mean, const Value* x) {
  const Node* reduce = mean->DefinedBy("ReduceMean");
  if (reduce == nullptr || reduce->attr("keepdims").AsInt() != 1 ||
      Squared(reduce->input()) != x) {
    return std::nullopt;
  }
  const Dims axes = ReducedAxes(*reduce);
  if (axes.empty() || axes != AxisRange(axes[0], x->rank()))
    return std::nullopt;
  return axes[0];
}

// x / root, where root is sqrt(mean(x^2) + epsilon). Before opset 23 that is a
// Div, which ONNX Runtime fuses, as it does not a product with a Reciprocal.
Value* RmsNorm(RuleContext& context, Value* x, Value* root) {
  Emitter& e = context.emitter;
  const Node* sqrt = root->DefinedBy("Sqrt");
  const Node* sum = sqrt ? sqrt->input()->DefinedBy("Add") : nullptr;
  // The operator computes in f32, whatever its operands are.
  if (sum == nullptr || x->dtype() != DType::kF32 ||
      root->rank() != x->rank() || sum->input(1)->rank() > 0) {
    return nullptr;
  }
  const std::optional<double> epsilon = Filling(sum->input(1));
  const std::optional<int64_t> axis = MeanSquareAxis(sum->input(0), x);
  if (!epsilon || !axis) return nullptr;
  if (e.opset() < kFirstOpset) return e.Like("Div", {x, root});
  Value* ones = e.Expand(e.Scalar(1, x->dtype()), SubShape(x->shape(), *axis));
  return e.Like("RMSNormalization", {x, ones},
                {{"axis", *axis - x->rank()}, {"epsilon", *epsilon}});
}

Value* FuseRmsQuotient(RuleContext& context, const Node& node) {
  if (context.emitter.opset() < kFirstOpset) return nullptr;
  return RmsNorm(context, node.input(0), node.input(1));
}

Value* FuseRmsProduct(RuleContext& context, const Node& node) {
  for (const int i : {0, 1}) {
    const Node* inverse = node.input(i)->DefinedBy("Reciprocal");
    if (inverse == nullptr) continue;
    if (Value* norm = RmsNorm(context, node.input(1 - i), inverse->input()))
      return norm;
  }
  return nullptr;
}

bool IsAllOnes(const Value* value) {
  const HostTensor* tensor = value->constant();
  if (tensor == nullptr) return Filling(value) == 1;
  return tensor->ToDoubles() == std::vector<double>(tensor->numel(), 1);
}

Value* FuseRmsWeight(RuleContext& context, const Node& node) {
  for (const int i : {0, 1}) {
    const Node* norm = node.input(i)->DefinedBy("RMSNormalization");
    Value* weight = node.input(1 - i);
    if (norm != nullptr && context.IsOnlyUse(node.input(i)) &&
        weight->shape() == norm->input(1)->shape() &&
        IsAllOnes(norm->input(1))) {
      return context.emitter.Like("RMSNormalization", {norm->input(), weight},
                                  norm->attrs);
    }
  }
  return nullptr;
}

// The tensor of which `value` is the first or second half along the last axis.
Value* HalfOf(const Value* value, bool second) {
  const Node* node = value->producer;
  if (node == nullptr || node->input() == nullptr) return nullptr;
  Value* whole = node->input();
  const int64_t last = whole->rank() - 1;
  const std::optional<int64_t> half =
      value->rank() > 0 ? value->shape().back().AsInt() : std::nullopt;
  if (!half || whole->shape() != WithSize(value->shape(), last, 2 * *half))
    return nullptr;
  if (node->Is("Split")) {
    return node->outputs.size() == 2 && node->output(second ? 1 : 0) == value
               ? whole
               : nullptr;
  }
  if (!node->Is("Slice") || node->args.size() > 4) return nullptr;
  const std::optional<double> start = Filling(node->input(1));
  return (second ? start == *half || start == -*half : start == 0) ? whole
                                                                   : nullptr;
}

// The x of Concat(-(second half of x), first half of x).
Value* Rotated(const Value* value) {
  const Node* concat = value->DefinedBy("Concat");
  if (concat == nullptr || concat->args.size() != 2 ||
      concat->attr("axis").AsInt() != value->rank() - 1) {
    return nullptr;
  }
  const Node* negation = concat->input(0)->DefinedBy("Neg");
  Value* x = HalfOf(concat->input(1), false);
  return negation && HalfOf(negation->input(), true) == x ? x : nullptr;
}

// Whether the last axis provably holds the same numbers twice.
bool Repeats(const Value* value) {
  const Node* node = value->producer;
  const int64_t last = value->rank() - 1;
  if (node == nullptr || last < 0) return false;
  if (const HostTensor* tensor = value->constant()) {
    const int64_t half = tensor->shape()[last] / 2;
    return tensor->Slice(last, 0, half) == tensor->Slice(last, half, half);
  }
  const Value* source = node->input();
  if (node->Is("Concat")) {
    return node->args.size() == 2 && source == node->input(1) &&
           node->attr("axis").AsInt() == last;
  }
  const bool keeps_rows =
      node->Is("Cos") || node->Is("Sin") || node->Is("Cast") ||
      node->Is(kReshapeOp) || node->Is(kExpandOp) ||
      (node->Is("Slice") && node->args.size() <= 4) ||
      (node->Is("Mul") && node->input(1)->rank() == 0) ||
      (node->Is("Gather") && node->attr("axis").AsInt() < source->rank() - 1);
  return keeps_rows && source->rank() > 0 &&
         source->shape().back() == value->shape()[last] && Repeats(source);
}

// The first half of `factors`, as [batch, position, size / 2], if they are the
// same for all heads and both halves of `x`.
Value* RotaryCache(Emitter& e, Value* factors, const Shape& x) {
  if (factors->rank() < 2 || !Repeats(factors)) return nullptr;
  const Shape shape = Joined(Shape(4 - factors->rank(), 1), factors->shape());
  if (shape[1] != 1 || shape[3] != x[3]) return nullptr;
  const Expr half = FloorDiv(x[3], 2);
  Value* rows = e.Reshape(factors, WithoutAxis(shape, 1));
  return e.Expand(e.Slice(rows, 2, 0, half, 1, half), {x[0], x[2], half});
}

// x * cos + rotate_half(x) * sin.
Value* FuseRotary(RuleContext& context, const Node& node) {
  Emitter& e = context.emitter;
  const Node *straight = node.input(0)->DefinedBy("Mul"),
             *turned = node.input(1)->DefinedBy("Mul");
  if (e.opset() < kFirstOpset || straight == nullptr || turned == nullptr)
    return nullptr;
  Value* x = straight->input();
  if (Rotated(turned->input()) != x || x->rank() != 4 ||
      x->type != node.output()->type ||
      (x->dtype() != DType::kF32 && x->dtype() != DType::kF16)) {
    return nullptr;
  }
  Value* cos = RotaryCache(e, straight->input(1), x->shape());
  Value* sin = RotaryCache(e, turned->input(1), x->shape());
  return cos && sin ? e.Like("RotaryEmbedding", {x, cos, sin}) : nullptr;
}

constexpr Rule kRules[] = {
    {"Div", FuseRmsQuotient},
    {"Mul", FuseRmsProduct},
    {"Mul", FuseRmsWeight},
    {"Add", FuseRotary},
};

}  // namespace

std::span<const Rule> TransformerRules() { return kRules; }

}  // namespace ferry::onnx_backend
