#include "ferry/core/trace/capture.h"

#include <algorithm>
#include <utility>

#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/trace/lazy_tensor.h"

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

// Whether the result is a number that comes from the elements of a tensor.
bool ReadsElements(const Invocation& call, const TracedPtr& result) {
  const auto holds = [](const TracedPtr& traced, const auto& kind) {
    bool found = false;
    ArgOf(traced, &TracedValue::example).ForEachLeaf([&](const Arg& leaf) {
      found |= kind(leaf);
    });
    return found;
  };
  return !call.op.starts_with("aten::sym_") &&
         holds(result, [](const Arg& x) { return x.is_number(); }) &&
         holds(ListOf(call.all()),
               [](const Arg& x) { return x.tensor() != nullptr; });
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

Capture::Capture(Program& program, SizeOblivious policy,
                 SizesFromData sizes_from_data)
    : program_(program),
      policy_(policy),
      block_(&program.graph),
      scopes_({std::make_shared<Scope>(Scope{this})}),
      scope_(scopes_[0]),
      sizes_from_data_(sizes_from_data) {
  for (size_t i = 0; i < program.examples.size(); ++i) {
    Value* input = program.graph.params[i].get();
    names_.Take(input->name);
    inputs_.push_back(Traced(program.examples[i].Copy(), input, nullptr));
    backlog_->AddOperand(*inputs_.back());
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
  if (traced == nullptr || traced->in_graph()) return traced;
  const bool stays_stored =
      traced->lazy != nullptr && traced->lazy->unwidened() != nullptr;
  // If it cannot be made, the operation that reads it fails.
  if (!stays_stored &&
      (!Materialize({traced}).ok() || traced->example.tensor() == nullptr))
    return traced;
  const auto [entry, added] = captured_.try_emplace(traced.get());
  CapturedTensor& lifted = entry->second;
  if (added) lifted = Lift(traced);
  return lifted.widens ? Widened(lifted.stand_in) : lifted.stand_in;
}

Capture::CapturedTensor Capture::Lift(const TracedPtr& original) {
  const HostTensor* stored =
      original->lazy != nullptr ? original->lazy->unwidened() : nullptr;
  const HostTensor& elements =
      stored != nullptr ? *stored : *original->example.tensor();
  // The node of an open region is appended later, so the constant precedes it.
  Value* constant = program_.graph.AppendConstant(
      elements,
      names_.Take(original->name.empty() ? "constant" : original->name));
  const TracedPtr stand_in =
      Traced(original->is_parameter ? elements.ReadOnly() : elements.Copy(),
             constant, original->location);
  stand_in->scope = scopes_[0];
  if (backlog_) backlog_->AddOperand(*stand_in);
  program_.widens_weights |= stored != nullptr;
  return {original, stand_in, elements, stored != nullptr};
}

// Each use has its own conversion, so that no run of the graph holds one for
// long.
TracedPtr Capture::Widened(const TracedPtr& stand_in) {
  const HostTensor& stored = *stand_in->example.tensor();
  const HostTensor wide = backlog_ ? Placeholder(DType::kF32, stored.shape())
                                   : stored.Cast(DType::kF32);
  return RecordCall({"aten::to", {stand_in, TracedOf(DType::kF32)}},
                    TracedOf(wide.ReadOnly()), 0);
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
    for (const auto& [other, its] : captured_) {
      if (other != traced && its.elements.Overlaps(lifted.elements)) {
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

absl::Status Capture::ComputeExamples() {
  std::optional<Backlog> skipped = std::exchange(backlog_, std::nullopt);
  absl::Status status = skipped ? std::move(*skipped).Run() : absl::OkStatus();
  Report(status);
  return status;
}

absl::Status Capture::ComputeLiveExamples() {
  return backlog_ && backlog_->HasLiveResults() ? ComputeExamples()
                                                : absl::OkStatus();
}

absl::Status Capture::ComputeExampleOf(const TracedValue& traced) {
  const bool is_exact =
      !traced.in_graph() || (traced.example.is_number() && !has_guessed_sizes_);
  return is_exact ? absl::OkStatus() : ComputeExamples();
}

absl::StatusOr<TracedPtr> Capture::RunOrSkip(const Invocation& call,
                                             eval::Effects& effects) {
  if (backlog_ && !call.compute) {
    const uint64_t seed = NextSeed();
    absl::StatusOr<TracedPtr> result = Run(call, effects, SkipKernel);
    has_guessed_sizes_ |= effects.sized_by_data;
    // An error may come from the meaningless elements, so it must be confirmed.
    if (result.ok() && !ReadsElements(call, *result) &&
        (!effects.sized_by_data || sizes_from_data_ == SizesFromData::kIgnored))
      return result;
    if (HasCause(result.status(), Cause::kWriteToReadOnlyTensor)) return result;
    NextSeed() = seed;
    effects = {};
  }
  FERRY_RETURN_IF_ERROR(ComputeExamples());
  return Run(call, effects);
}

TracedPtr Capture::RecordCall(const Invocation& call, const TracedPtr& result,
                              uint64_t seed) {
  if (unrecorded_ > 0) return Temporary(result);
  Node* node = block_->Append(call.op, call.Args(&TracedValue::symbol), {},
                              call.location);
  node->attrs = call.Keywords(&TracedValue::symbol);
  const bool is_list = result != nullptr && result->items;
  TracedValues outputs;
  if (result != nullptr)
    outputs =
        AddOutputs(*node, is_list ? *result->items : TracedValues{result});
  if (backlog_) backlog_->AddCall(*node, seed, outputs);
  if (result == nullptr) return nullptr;
  return is_list ? ListOf(std::move(outputs)) : outputs[0];
}

absl::StatusOr<TracedPtr> Capture::Call(const Invocation& given) {
  if (IsStaticNumber(given)) return Context::Call(given);
  Invocation call = given;
  for (TracedPtr& arg : call.args) arg = AsGraphValue(arg);
  for (auto& [name, arg] : call.keywords) arg = AsGraphValue(arg);
  const uint64_t seed = NextSeed();
  eval::Effects effects;
  ++unrecorded_;
  const absl::StatusOr<TracedPtr> result = RunOrSkip(call, effects);
  --unrecorded_;
  if (HasCause(result.status(), Cause::kWriteToReadOnlyTensor))
    return ErrorAt(call.location,
                   "this writes to a parameter; only a buffer may change");
  FERRY_RETURN_IF_ERROR(result.status());
  for (const HostTensor& target : effects.written) {
    for (auto& [traced, lifted] : captured_) {
      if (unrecorded_ == 0 && !lifted.written &&
          lifted.stand_in->example.tensor()->Overlaps(target))
        lifted.written = call.location;
    }
  }
  return RecordCall(call, *result, seed);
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
  FERRY_RETURN_IF_ERROR(ComputeExampleOf(*condition));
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
  FERRY_RETURN_IF_ERROR(ComputeExampleOf(*traced));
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
  FERRY_RETURN_IF_ERROR(Admit(results, location));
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
  FERRY_RETURN_IF_ERROR(ComputeExamples());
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
  FERRY_RETURN_IF_ERROR(ComputeExamples());
  FERRY_RETURN_IF_ERROR(Admit(args, location));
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
