#include "ferry/core/ops/gradient/pullback.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/ops/slicing.h"
#include "ferry/core/ops/table.h"

namespace ferry::ops::gradient {
namespace {

// An attribute of a copy. It outlasts one pullback, as a second derivative
// needs.
constexpr char kDetached[] = "detached";

const Rule* FindRule(std::string_view primitive) {
  primitive.remove_prefix(primitive.rfind(':') + 1);
  for (const auto table : {ElementwiseRules, LayoutRules, NetworkRules}) {
    const std::span<const Rule> rules = table();
    const auto rule = std::ranges::find(rules, primitive, &Rule::primitive);
    if (rule != rules.end()) return &*rule;
  }
  return nullptr;
}

void Accumulate(Val& total, const Val& term) {
  total = total ? total + term : term;
}

// Enters the results that depend on the inputs. Returns whether there are any.
bool Activate(Builder& builder, const Node& node, Adjoints& adjoints) {
  // Either would happen a second time, beside the model's own call.
  if (node.Is("ferry::random"))
    builder.Unsupported("the gradient of an operator that draws numbers");
  if (node.Is("ferry::write"))
    builder.Unsupported("the gradient of a layer that updates its statistics");
  bool depends = false, active = false;
  ForEachRead(node, [&](Value* value) { depends |= adjoints.contains(value); });
  if (!depends || !node.attr(kDetached).is_none()) return false;
  for (const auto& output : node.outputs) {
    if (IsComplex(output->dtype()))
      builder.Unsupported("the gradient of complex numbers");
    if (!IsFloat(output->dtype())) continue;
    adjoints[output.get()] = {};
    active = true;
  }
  return active;
}

void Reverse(Builder& builder, const Node& node, Adjoints& adjoints) {
  const bool reached = std::ranges::any_of(node.outputs, [&](const auto& each) {
    const auto found = adjoints.find(each.get());
    return found != adjoints.end() && found->second;
  });
  if (!reached || !builder.ok()) return;
  if (const Rule* rule = FindRule(node.op)) {
    rule->apply(Step(builder, FindPrimitive(node.op)->schema, node, adjoints));
  } else {
    builder.Unsupported("this gradient");
  }
}

}  // namespace

Vals Pullback(const Vals& inputs, const Vals& gradients,
              absl::FunctionRef<Arg(const Vals&)> function) {
  if (inputs.empty()) return {};
  Builder& b = inputs[0].builder();
  Adjoints adjoints;
  // Copies tell apart the inputs of x * x.
  Vals own = inputs;
  for (Val& input : own) {
    b.Check(IsFloat(input.dtype()), "only floats have gradients");
    input = input.Call("ferry::copy");
    adjoints[input.value()] = {};
  }
  const size_t first = b.block().nodes.size();
  const Arg results = function(own);
  std::vector<const Node*> nodes;
  for (const auto& node : std::span(b.block().nodes).subspan(first)) {
    if (Activate(b, *node, adjoints)) nodes.push_back(node.get());
  }
  for (size_t i = 0; i < gradients.size() && b.ok(); ++i) {
    if (!gradients[i]) continue;
    const Val result = b.Result(results, i);
    b.RequireEqual(gradients[i].shape(), result.shape(),
                   "the gradient does not fit the result");
    if (adjoints.contains(result.value()))
      Accumulate(adjoints[result.value()], gradients[i].To(result.dtype()));
  }
  for (const Node* node : std::views::reverse(nodes))
    Reverse(b, *node, adjoints);
  for (Val& input : own) {
    const Val total = adjoints[input.value()];
    input = total ? total.View(input.shape()) : Zeros(input);
  }
  return own;
}

Val Pullback(const Val& input, const Val& gradient,
             absl::FunctionRef<Val(const Val&)> function) {
  return Pullback(Vals{input}, Vals{gradient},
                  [&](const Vals& x) -> Arg { return function(x[0]); })[0];
}

Val Transposed(const Call& c, const Shape& shape, std::string_view op,
               std::initializer_list<Arg> rest,
               std::span<const NamedArg> keywords) {
  const Val g = c.self().Widened();
  return Pullback(
             Zeros(g, shape), g,
             [&](const Val& x) {
               std::vector<Arg> args = {x};
               args.insert(args.end(), rest);
               return c.builder().Result(c.builder().Apply(op, args, keywords));
             })
      .To(c.self().dtype());
}

Val Detached(const Val& x) {
  const Val copy = x.Call("ferry::copy");
  if (Node* node = copy.value()->producer)
    node->attrs.push_back({kDetached, true});
  return copy;
}

Val Zeros(const Val& like, const Shape& shape) {
  return like.builder().Full(shape, 0, like.dtype());
}

Val SumTo(Val x, const Shape& shape) {
  Builder& b = x.builder();
  x = x.Sum(AxisRange(0, x.rank() - std::ssize(shape)));
  if (!b.Check(x.rank() == std::ssize(shape), "a gradient has too few axes"))
    return x;
  Dims stretched;
  for (const int64_t axis : x.AllAxes()) {
    const Expr from = x.size(axis), to = b.Simplify(shape[axis]);
    if (b.Knows(Eq(from, to))) continue;
    if (to == 1) {
      stretched.push_back(axis);
      continue;
    }
    // Either the elements, or the sum that follows them.
    const Val start = Where(b.ValueOf(Eq(from, to)), 0, from);
    x = Cat({x, x.Sum({axis}, true)}, axis).Take(axis, b.Iota(to) + start);
  }
  return x.Sum(stretched, true);
}

Val Cropped(const Val& x, int64_t axis, const Expr& start, const Expr& count) {
  Builder& b = x.builder();
  const SliceExtent slice =
      ExtentOfSlice(b.sizes(), x.size(axis), start, start + count, 1);
  // A slice has this length only if the sizes prove it.
  return b.Knows(Eq(slice.count, count)) ? x.Slice(axis, start, start + count)
                                         : x.Take(axis, b.Iota(count) + start);
}

Val Step::gradient(size_t index) const {
  const auto found = adjoints_.find(node_.output(index));
  return found != adjoints_.end() && found->second ? found->second
                                                   : Zeros(result(index));
}

void Step::Pass(const Val& operand, absl::FunctionRef<Val()> gradient) const {
  if (!Needs(operand)) return;
  const Val term = SumTo(gradient(), operand.shape()).To(operand.dtype());
  Accumulate(adjoints_[operand.value()], term);
}

void Step::PassThrough(std::initializer_list<std::string_view> names,
                       absl::FunctionRef<Arg(const Vals&)> formula) const {
  Vals operands, needed;
  for (const std::string_view name : names) {
    operands.push_back(tensor(name));
    if (Needs(operands.back())) needed.push_back(operands.back());
  }
  const Vals gradients =
      Pullback(needed, Vals{gradient()}, [&](const Vals& inputs) {
        auto next = inputs.begin();
        for (Val& operand : operands) {
          if (Needs(operand)) operand = *next++;
        }
        return formula(operands);
      });
  for (size_t i = 0; i < needed.size(); ++i)
    Pass(needed[i], [&] { return gradients[i]; });
}

}  // namespace ferry::ops::gradient
