#include "ferry/core/trace/capture.h"

#include <algorithm>
#include <utility>

#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry::trace {
namespace {

bool IsTraced(const TracedPtr& traced) {
  return traced != nullptr && traced->in_graph();
}

// Sizes of the model's own tensors, and arithmetic on such numbers.
bool IsStaticNumber(const Invocation& call) {
  return (call.op.starts_with("python::") ||
          call.op.starts_with("aten::sym_")) &&
         std::ranges::none_of(call.args, IsTraced);
}

// Learns what the declared sizes say about the condition of one node.
class ConditionProbe : public OperatorOverrides {
 public:
  static constexpr std::string_view kOp = "trace::probe";

  bool Handles(const Node& node) const override { return node.Is(kOp); }
  std::vector<Arg> Build(ops::Builder& builder, const Node&,
                         std::span<const Arg> args,
                         std::span<const NamedArg>) const override {
    if (args[0].is_number()) truth = builder.sizes().Decide(args[0].cond());
    return {};
  }

  mutable Truth truth = Truth::kUnknown;
};

}  // namespace

Capture::Capture(Program& program, SizeOblivious policy)
    : program_(program),
      policy_(policy),
      block_(&program.graph),
      scopes_({std::make_shared<Scope>(Scope{this})}),
      scope_(scopes_[0]) {
  for (size_t i = 0; i < program.examples.size(); ++i) {
    Value* input = program.graph.params[i].get();
    names_.Take(input->name);
    inputs_.push_back(Traced(program.examples[i].Copy(), input, nullptr));
  }
}

Capture::~Capture() {
  for (const auto& scope : scopes_) scope->context = nullptr;
}

TracedPtr Capture::Traced(Arg example, Value* value,
                          const LocationPtr& location) const {
  return std::make_shared<TracedValue>(
      TracedValue{.example = std::move(example),
                  .symbol = value,
                  .scope = scope_,
                  .location = location});
}

TracedPtr Capture::AsGraphValue(const TracedPtr& traced) {
  if (traced != nullptr && traced->items) {
    TracedValues items;
    for (const TracedPtr& item : *traced->items)
      items.push_back(AsGraphValue(item));
    return ListOf(std::move(items));
  }
  const HostTensor* tensor = traced != nullptr && !traced->in_graph()
                                 ? traced->example.tensor()
                                 : nullptr;
  if (tensor == nullptr) return traced;
  const auto [entry, added] = captured_.try_emplace(traced.get());
  if (added) {
    // The node of an open region is appended later, so the constant precedes
    // it.
    Value* constant = program_.graph.AppendConstant(
        *tensor, names_.Take(traced->name.empty() ? "constant" : traced->name));
    const TracedPtr stand_in =
        Traced(traced->is_parameter ? tensor->ReadOnly() : tensor->Copy(),
               constant, traced->location);
    stand_in->scope = scopes_[0];
    entry->second = {traced, stand_in};
  }
  return entry->second.stand_in;
}

TracedPtr Capture::Temporary(const TracedPtr& traced) const {
  if (traced == nullptr) return nullptr;
  if (!traced->items) return Traced(traced->example, nullptr, traced->location);
  TracedValues items;
  for (const TracedPtr& item : *traced->items) items.push_back(Temporary(item));
  return ListOf(std::move(items));
}

// Stand-ins do not share memory as their originals may.
absl::Status Capture::CheckWrites() const {
  for (const auto& [traced, lifted] : captured_) {
    if (lifted.written == nullptr) continue;
    for (const auto& [other, unused] : captured_) {
      if (other != traced &&
          other->example.tensor()->Overlaps(*traced->example.tensor())) {
        return ErrorAt(
            lifted.written,
            "this writes to a tensor that shares memory with another one from "
            "outside the model's forward; take such views inside it");
      }
    }
  }
  return absl::OkStatus();
}

TracedValues Capture::AddOutputs(Node& node, const TracedValues& results) {
  const std::string stem = node.op.substr(node.op.rfind(':') + 1);
  TracedValues outputs;
  for (const TracedPtr& result : results) {
    Value* value = node.AddOutput({}, names_.Take(stem));
    outputs.push_back(result ? Traced(result->example, value, node.location)
                             : nullptr);
  }
  return outputs;
}

absl::StatusOr<TracedPtr> Capture::Call(const Invocation& given) {
  if (IsStaticNumber(given)) return Context::Call(given);
  Invocation call = given;
  for (TracedPtr& arg : call.args) arg = AsGraphValue(arg);
  for (auto& [name, arg] : call.keywords) arg = AsGraphValue(arg);
  eval::Effects effects;
  ++unrecorded_;
  const absl::StatusOr<TracedPtr> result = Run(call, effects);
  --unrecorded_;
  if (HasCause(result.status(), Cause::kWriteToReadOnlyTensor))
    return ErrorAt(call.location,
                   "this writes to a parameter; only a buffer may change");
  FERRY_RETURN_IF_ERROR(result.status());
  if (unrecorded_ > 0) return Temporary(*result);
  for (const HostTensor& target : effects.written) {
    for (auto& [traced, lifted] : captured_) {
      if (!lifted.written &&
          lifted.stand_in->example.tensor()->Overlaps(target))
        lifted.written = call.location;
    }
  }

  Node* node = block_->Append(call.op, call.Args(&TracedValue::symbol), {},
                              call.location);
  node->attrs = call.Keywords(&TracedValue::symbol);
  if (*result == nullptr) return nullptr;
  if ((*result)->items) return ListOf(AddOutputs(*node, *(*result)->items));
  return AddOutputs(*node, {*result})[0];
}

bool Capture::Proves(const TracedPtr& condition, bool answer) {
  const ConditionProbe probe;
  block_->Append(ConditionProbe::kOp, {condition->symbol}, {});
  const Tree outputs = std::exchange(program_.outputs, {Tree::Kind::kSequence});
  // A failure leaves the question open here, and is the backend's to report.
  Elaborate(program_, {.rules = {.follow_sizes = true, .follow_values = true},
                       .overrides = &probe})
      .IgnoreError();
  program_.outputs = outputs;
  block_->nodes.pop_back();
  return probe.truth == (answer ? Truth::kTrue : Truth::kFalse);
}

absl::StatusOr<bool> Capture::Branch(const TracedPtr& given,
                                     std::optional<bool> fallback) {
  const TracedPtr condition = AsGraphValue(given);
  FERRY_ASSIGN_OR_RETURN(const bool answer,
                         Context::Branch(condition, fallback));
  if (!condition->in_graph() || unrecorded_ > 0) return answer;
  if (fallback && policy_ == SizeOblivious::kHalf) {
    const bool proved = answer != *fallback && block_ == &program_.graph &&
                        Proves(condition, answer);
    return proved ? answer : *fallback;
  }
  block_->Append(kAssumeOp, {condition->symbol, answer}, {},
                 condition->location);
  return answer;
}

absl::StatusOr<Arg> Capture::ReadExample(const TracedPtr& given,
                                         const LocationPtr& location) {
  // A tensor from outside is a constant, unless the model has written to it.
  const auto lifted = captured_.find(given.get());
  const bool changed =
      lifted != captured_.end() && lifted->second.written != nullptr;
  const TracedPtr traced = changed ? lifted->second.stand_in : given;
  FERRY_ASSIGN_OR_RETURN(Arg value, Context::ReadExample(traced, location));
  if (!traced->in_graph() || unrecorded_ > 0) return value;
  const HostTensor* tensor = value.tensor();
  FERRY_ASSIGN_OR_RETURN(
      TracedPtr same,
      Call({tensor ? "aten::eq" : "python::eq",
            {traced, TracedOf(tensor ? Arg(tensor->Copy()) : value)},
            {},
            location}));
  if (tensor != nullptr) {
    FERRY_ASSIGN_OR_RETURN(same, Call({"aten::all", {same}, {}, location}));
  }
  FERRY_RETURN_IF_ERROR(Branch(same, std::nullopt).status());
  return value;
}

absl::Status Capture::Return(const TracedValues& results,
                             const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(CheckOwned(results, location));
  for (const TracedPtr& result : results) {
    if (result == nullptr) return ErrorAt(location, "a condition is None");
    const TracedPtr traced =
        AsGraphValue(result->in_graph() || result->example.tensor()
                         ? result
                         : TracedOf(eval::AsTensor(result->example)));
    block_->results.push_back(traced->symbol.value());
  }
  return absl::OkStatus();
}

absl::Status Capture::Finish(const TracedValues& results) {
  FERRY_RETURN_IF_ERROR(status());
  FERRY_RETURN_IF_ERROR(StatusOf(results));
  FERRY_RETURN_IF_ERROR(Return(results, nullptr));
  return CheckWrites();
}

absl::StatusOr<TracedValues> Capture::Record(Block& region, const Body& body,
                                             const std::vector<Arg>& params,
                                             const LocationPtr& location) {
  Block* outer_block = std::exchange(block_, &region);
  const auto outer_scope = std::exchange(
      scope_, scopes_.emplace_back(std::make_shared<Scope>(Scope{this})));
  TracedValues traced_values;
  for (const Arg& example : params)
    traced_values.push_back(
        Traced(example, region.AddParam({}, names_.Take("carried")), location));
  absl::StatusOr<TracedValues> results = body(traced_values);
  if (results.ok()) {
    if (absl::Status status = Return(*results, location); !status.ok())
      results = status;
  }
  scope_->open = false;
  scope_ = outer_scope;
  block_ = outer_block;
  return results;
}

absl::StatusOr<TracedValues> Capture::If(const TracedPtr& given,
                                         const Body& then,
                                         const Body& otherwise,
                                         const LocationPtr& location) {
  const TracedPtr condition = AsGraphValue(given);
  if (!IsTraced(condition) || unrecorded_ > 0)
    return Context::If(condition, then, otherwise, location);
  FERRY_ASSIGN_OR_RETURN(const bool first,
                         Context::Branch(condition, std::nullopt));
  std::vector<Block> regions(2);
  FERRY_ASSIGN_OR_RETURN(const TracedValues if_true,
                         Record(regions[0], then, {}, location));
  FERRY_ASSIGN_OR_RETURN(const TracedValues if_false,
                         Record(regions[1], otherwise, {}, location));
  Node* node = block_->Append(kIfOp, {condition->symbol}, {}, location);
  node->regions = std::move(regions);
  return AddOutputs(*node,
                    *AsGraphValue(ListOf(first ? if_true : if_false))->items);
}

absl::StatusOr<TracedValues> Capture::Loop(const TracedValues& given,
                                           const Body& body,
                                           const LocationPtr& location) {
  const TracedValues args = *AsGraphValue(ListOf(given))->items;
  if (unrecorded_ > 0) return Context::Loop(args, body, location);
  FERRY_RETURN_IF_ERROR(CheckOwned(args, location));
  std::vector<Arg> params = {0};
  for (const TracedPtr& carried : std::span(args).subspan(2))
    params.emplace_back(eval::AsTensor(carried->example).Copy());
  std::vector<Block> regions(1);
  FERRY_RETURN_IF_ERROR(Record(regions[0], body, params, location).status());

  ++unrecorded_;
  const absl::StatusOr<TracedValues> results =
      Context::Loop(args, body, location);
  --unrecorded_;
  FERRY_RETURN_IF_ERROR(results.status());
  Node* node = block_->Append(
      kLoopOp, Invocation{.args = args}.Args(&TracedValue::symbol), {},
      location);
  node->regions = std::move(regions);
  return AddOutputs(*node, *results);
}

}  // namespace ferry::trace
