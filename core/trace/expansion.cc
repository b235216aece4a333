#include "ferry/core/trace/expansion.h"

#include <memory>
#include <utility>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/control_flow.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/core/trace/context.h"

namespace ferry::trace {
namespace {

// Sends operations to a builder. Its tensors have types but no values.
class Expansion : public Context {
 public:
  explicit Expansion(ops::Builder& builder) : builder_(builder) {}
  ~Expansion() override { scope_->context = nullptr; }

  TracedPtr Wrap(const Arg& arg) const {
    if (arg.is_list()) return ListOf(Wrap(arg.items()));
    if (!arg.value() && (!arg.is_number() || arg.AsDouble()))
      return TracedOf(arg);
    return std::make_shared<TracedValue>(
        TracedValue{.symbol = arg, .scope = scope_});
  }
  TracedValues Wrap(std::span<const Arg> args) const {
    TracedValues traced_values;
    for (const Arg& arg : args) traced_values.push_back(Wrap(arg));
    return traced_values;
  }

  Arg Unwrap(const TracedPtr& traced) const {
    return ArgOf(traced, &TracedValue::symbol).MapLeaves([&](const Arg& leaf) {
      return leaf.tensor() ? Arg(builder_.Constant(*leaf.tensor())) : leaf;
    });
  }
  std::vector<Arg> Unwrap(const TracedValues& traced_values) const {
    std::vector<Arg> args;
    args.reserve(traced_values.size());
    for (const TracedPtr& traced : traced_values)
      args.push_back(Unwrap(traced));
    return args;
  }

  absl::StatusOr<TracedPtr> Call(const Invocation& call) override {
    FERRY_RETURN_IF_ERROR(Admit(call.all(), call.location));
    if (call.compute) return Context::Call(call);
    const std::vector<Arg> args = Unwrap(call.args);
    if (call.op.starts_with(kVerbatimPrefix)) return Verbatim(call, args);
    std::vector<NamedArg> keywords;
    keywords.reserve(call.keywords.size());
    for (const auto& [name, traced] : call.keywords)
      keywords.push_back({name, Unwrap(traced)});
    const Arg result = builder_.Apply(call.op, args, keywords);
    FERRY_RETURN_IF_ERROR(ferry::StatusOf(builder_));
    return Wrap(result);
  }

  absl::StatusOr<bool> Branch(const TracedPtr& condition,
                              std::optional<bool> fallback) override {
    if (!condition->in_graph()) return Context::Branch(condition, fallback);
    if (!condition->symbol.is_number()) return NoValues(condition->location);
    return builder_.Choose(condition->symbol.cond());
  }

  absl::StatusOr<Arg> ReadExample(const TracedPtr& traced,
                                  const LocationPtr& location) override {
    if (!traced->in_graph()) return traced->example;
    if (!traced->symbol.is_number()) return NoValues(location);
    return Arg(builder_.Fix(traced->symbol.expr()));
  }

  absl::StatusOr<TracedValues> If(const TracedPtr& condition, const Body& then,
                                  const Body& otherwise,
                                  const LocationPtr&) override {
    return Checked(
        ops::If(builder_, Unwrap(condition), Region(then), Region(otherwise)));
  }

  absl::StatusOr<TracedValues> Loop(const TracedValues& traced_values,
                                    const Body& body,
                                    const LocationPtr&) override {
    const std::vector<Arg> args = Unwrap(traced_values);
    return Checked(ops::Loop(builder_, args[0], args[1],
                             {args.begin() + 2, args.end()}, Region(body)));
  }

 private:
  static absl::Status NoValues(const LocationPtr& location) {
    return ErrorAt(
        location,
        "an operator's rule cannot read the values of a tensor; use Cond");
  }

  absl::StatusOr<TracedValues> Checked(const std::vector<Arg>& results) const {
    FERRY_RETURN_IF_ERROR(status());
    FERRY_RETURN_IF_ERROR(ferry::StatusOf(builder_));
    return Wrap(std::span(results));
  }

  ops::RegionBody Region(const Body& body) {
    return [&](const std::vector<Arg>& params) {
      const absl::StatusOr<TracedValues> results =
          body(Wrap(std::span(params)));
      Report(results.status());
      return Unwrap(results.value_or(TracedValues()));
    };
  }

  absl::StatusOr<TracedPtr> Verbatim(const Invocation& call,
                                     const std::vector<Arg>& args) const {
    std::vector<Type> types;
    for (const Arg& like : args[1].items()) {
      if (like.value() == nullptr)
        return ErrorAt(call.location, "`like` holds an undefined tensor");
      types.push_back(like.value()->type);
    }
    for (const auto& [name, traced] : call.keywords) {
      bool known = traced != nullptr;
      ArgOf(traced, &TracedValue::example).ForEachLeaf([&](const Arg& leaf) {
        known &= !leaf.is_none();
      });
      if (!known)
        return ErrorAt(call.location,
                       "the attribute " + name + " is not known at export");
    }
    Node* node = builder_.block().Append(
        call.op, {args[0].items().begin(), args[0].items().end()}, types,
        builder_.location());
    node->attrs = call.Keywords(&TracedValue::example);
    TracedValues outputs;
    for (const auto& output : node->outputs)
      outputs.push_back(Wrap(output.get()));
    return ListOf(std::move(outputs));
  }

  ops::Builder& builder_;
  std::shared_ptr<Scope> scope_ = std::make_shared<Scope>(Scope{this});
};

template <typename Wrap>
OperatorCall CallOf(const Node& node, std::span<const Arg> args,
                    std::span<const NamedArg> keywords, const Wrap& wrap) {
  std::vector<Arg> bound(args.begin(), args.end());
  std::vector<NamedArg> named(keywords.begin(), keywords.end());
  for (const ops::Operator* row : ops::FindOperator(node.op).rows) {
    std::vector<Arg> all;
    if (!row->schema.Bind(args, keywords, all).empty()) continue;
    named.clear();
    for (size_t i = 0; i < all.size(); ++i)
      named.push_back({row->schema.parameters()[i].name, all[i]});
    bound = std::move(all);
    break;
  }
  std::vector<Operand> operands;
  std::vector<Keyword> by_name;
  operands.reserve(bound.size());
  by_name.reserve(named.size());
  for (const Arg& arg : bound) operands.emplace_back(wrap(arg));
  for (const auto& [name, arg] : named)
    by_name.push_back({name, Operand(wrap(arg))});
  return {node.op, std::move(operands), std::move(by_name)};
}

}  // namespace

std::vector<Arg> Expand(const OperatorRule& rule,
                        const OperatorRule& definition, ops::Builder& builder,
                        const Node& node, std::span<const Arg> args,
                        std::span<const NamedArg> keywords) {
  Expansion expansion(builder);
  const Context::Enter entered(expansion);
  OperatorCall call = CallOf(node, args, keywords, [&](const Arg& arg) {
    return expansion.Wrap(arg);
  });
  call.set_builtin([&, plain = call] {
    if (definition) return definition(plain);
    const Arg results = builder.Apply(node.op, args, keywords);
    return ResultsIn(builder.ok() ? expansion.Wrap(results)
                                  : FailedValue(ferry::StatusOf(builder)));
  });
  const TracedValues results = TracedValuesOf(rule(call));
  expansion.Report(StatusOf(results));
  if (expansion.status().ok()) return expansion.Unwrap(results);
  builder.Fail(expansion.status().message());
  return {};
}

absl::StatusOr<Arg> Compute(const OperatorRule& rule, const Node& node,
                            std::span<const Arg> args,
                            std::span<const NamedArg> keywords) {
  Context plain;
  const Context::Enter entered(plain);
  const TracedValues results = TracedValuesOf(rule(CallOf(
      node, args, keywords, [](const Arg& arg) { return TracedOf(arg); })));
  FERRY_RETURN_IF_ERROR(plain.status());
  FERRY_RETURN_IF_ERROR(StatusOf(results));
  return ArgOf(ListOf(results), &TracedValue::example);
}

}  // namespace ferry::trace
