#include "ferry/core/trace/context.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/result_strides.h"
#include "ferry/core/trace/call_site.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry::trace {
namespace {

thread_local Context* entered = nullptr;

absl::StatusOr<bool> Truth(const TracedPtr& condition,
                           const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(StatusOf({condition}));
  if (condition == nullptr ||
      !(condition->example.is_number() || condition->example.tensor()))
    return ErrorAt(location, "a condition must be a tensor or a number");
  const HostTensor tensor = eval::AsTensor(condition->example);
  if (tensor.numel() == 1 && IsArithmetic(tensor.dtype()))
    return tensor.ToDoubles()[0] != 0;
  return ErrorAt(location,
                 absl::StrCat("a condition needs one element, but this one is ",
                              Type::Of(tensor).ToString()));
}

// Eager tensors do not know their storage, only their own elements.
absl::Status CheckStorageIsKnown(const Invocation& call) {
  const std::vector<Arg> args = call.Args(&TracedValue::example);
  if (args.empty() || args[0].tensor() == nullptr) return absl::OkStatus();
  if (!args[0].tensor()->is_dense())
    return ErrorAt(call.location,
                   absl::StrCat(call.op, " needs a contiguous tensor"));
  const size_t offset_at = OperatorStem(call.op).ends_with("scatter") ? 4 : 3;
  const bool uses_offset =
      OperatorStem(call.op).ends_with("storage_offset") ||
      (args.size() > offset_at && !args[offset_at].is_none()) ||
      std::ranges::any_of(call.keywords, [](const auto& keyword) {
        return keyword.first == "storage_offset" && keyword.second != nullptr;
      });
  if (!uses_offset || !call.args[0]->has_offset) return absl::OkStatus();
  return ErrorAt(call.location,
                 absl::StrCat(call.op,
                              " does not know the storage offset of a slice; "
                              "call it on the whole tensor, or on a clone"));
}

void MarkOffset(const TracedValue& operand, TracedValue& result) {
  for (const TracedPtr& item : result.items.value_or(TracedValues())) {
    if (item != nullptr) MarkOffset(operand, *item);
  }
  const HostTensor *from = operand.example.tensor(),
                   *to = result.example.tensor();
  result.has_offset =
      from != nullptr && to != nullptr && to->Overlaps(*from) &&
      (operand.has_offset || to->bytes().data() != from->bytes().data());
}

}  // namespace

TracedPtr TracedOf(Arg example, const LocationPtr& location) {
  if (example.is_none()) return nullptr;
  if (!example.is_list())
    return std::make_shared<TracedValue>(
        TracedValue{.example = std::move(example), .location = location});
  TracedValues items;
  for (const Arg& item : example.items())
    items.push_back(TracedOf(item, location));
  return ListOf(std::move(items));
}

TracedPtr ListOf(TracedValues items) {
  return std::make_shared<TracedValue>(TracedValue{.items = std::move(items)});
}

TracedValues TracedValuesOf(const Tensors& tensors) {
  TracedValues traced_values;
  for (const Tensor& tensor : tensors) traced_values.push_back(tensor.traced());
  return traced_values;
}

Tensors TensorsOf(const TracedValues& traced_values) {
  return Tensors(traced_values.begin(), traced_values.end());
}

absl::Status StatusOf(const TracedValues& traced_values) {
  for (const TracedPtr& traced : traced_values) {
    if (traced != nullptr)
      FERRY_RETURN_IF_ERROR(traced->items ? StatusOf(*traced->items)
                                          : traced->status);
  }
  return absl::OkStatus();
}

Arg ArgOf(const TracedPtr& traced, Arg TracedValue::* field) {
  if (traced == nullptr) return {};
  if (traced->lazy != nullptr) Materialize({traced}).IgnoreError();
  if (!traced->items)
    return traced->in_graph() ? (*traced).*field : traced->example;
  std::vector<Arg> items;
  for (const TracedPtr& item : *traced->items)
    items.push_back(ArgOf(item, field));
  return items;
}

TracedValues Invocation::all() const {
  TracedValues traced_values = args;
  for (const auto& [name, traced] : keywords) traced_values.push_back(traced);
  return traced_values;
}

std::vector<Arg> Invocation::Args(Arg TracedValue::* field) const {
  std::vector<Arg> values;
  values.reserve(args.size());
  for (const TracedPtr& traced : args) values.push_back(ArgOf(traced, field));
  return values;
}

std::vector<NamedArg> Invocation::Keywords(Arg TracedValue::* field) const {
  std::vector<NamedArg> values;
  values.reserve(keywords.size());
  for (const auto& [name, traced] : keywords)
    values.push_back({name, ArgOf(traced, field)});
  return values;
}

Context& Context::Current() {
  thread_local Context plain;
  return entered != nullptr ? *entered : plain;
}

bool Context::IsEntered() { return entered != nullptr; }

Context::Enter::Enter(Context& context)
    : outer_(std::exchange(entered, &context)) {}
Context::Enter::~Enter() { entered = outer_; }

absl::Status Context::Admit(const TracedValues& traced_values,
                            const LocationPtr& location) const {
  for (const TracedPtr& traced : traced_values) {
    if (traced != nullptr && traced->items)
      FERRY_RETURN_IF_ERROR(Admit(*traced->items, location));
    if (traced == nullptr || !traced->in_graph()) continue;
    if (traced->scope->context != this) {
      return ErrorAt(
          location,
          "a traced value is used on another thread, or in another trace");
    }
    if (!traced->scope->open) {
      return ErrorAt(
          location,
          "a value has left a Cond, While or Scan other than as its result");
    }
  }
  return Materialize(traced_values);
}

absl::StatusOr<TracedPtr> Context::Run(const Invocation& call,
                                       eval::Effects& effects,
                                       const eval::KernelHook& hook) {
  FERRY_RETURN_IF_ERROR(Admit(call.all(), call.location));
  if (call.compute) {
    FERRY_ASSIGN_OR_RETURN(TracedValues results, call.compute());
    FERRY_RETURN_IF_ERROR(Materialize(results));
    return ListOf(std::move(results));
  }
  if (call.op.starts_with(kVerbatimPrefix))
    return ErrorAt(call.location, "OnnxOp can be used only in a lowering");
  if (ReadsLayout(call.op)) FERRY_RETURN_IF_ERROR(CheckStorageIsKnown(call));
  effects.seed = NextSeed();
  FERRY_ASSIGN_OR_RETURN(
      Arg result, eval::Apply(call.op, call.Args(&TracedValue::example),
                              call.Keywords(&TracedValue::example), effects,
                              call.location, hook));
  NextSeed() = effects.seed;
  TracedPtr traced = TracedOf(std::move(result), call.location);
  if (traced != nullptr && !call.args.empty() && call.args[0] != nullptr)
    MarkOffset(*call.args[0], *traced);
  return traced;
}

absl::StatusOr<TracedPtr> Context::Call(const Invocation& call) {
  eval::Effects effects;
  return Run(call, effects);
}

absl::StatusOr<bool> Context::Branch(const TracedPtr& condition,
                                     std::optional<bool>) {
  FERRY_RETURN_IF_ERROR(Admit({condition}, condition->location));
  return Truth(condition, condition->location);
}

absl::StatusOr<Arg> Context::ReadExample(const TracedPtr& traced,
                                         const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(Admit({traced}, location));
  return traced->example;
}

absl::StatusOr<TracedValues> Context::If(const TracedPtr& condition,
                                         const Body& then,
                                         const Body& otherwise,
                                         const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(Admit({condition}, location));
  FERRY_ASSIGN_OR_RETURN(const bool first, Truth(condition, location));
  return (first ? then : otherwise)({});
}

absl::StatusOr<TracedValues> Context::Loop(const TracedValues& args,
                                           const Body& body,
                                           const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(Admit(args, location));
  const int64_t trips =
      args[0] ? args[0]->example.AsInt().value_or(0) : INT64_MAX;
  TracedValues state(args.begin() + 1,
                     args.end());  // The condition, then what is carried.
  if (state[0] == nullptr) state[0] = TracedOf(true);
  std::vector<TracedValues> collected;
  for (int64_t trip = 0; trip < trips; ++trip) {
    FERRY_ASSIGN_OR_RETURN(const bool goes_on, Truth(state[0], location));
    if (!goes_on) break;
    state[0] = TracedOf(trip);
    FERRY_ASSIGN_OR_RETURN(const TracedValues results, body(state));
    FERRY_RETURN_IF_ERROR(Materialize(results));
    collected.resize(results.size() - state.size());
    for (size_t i = 0; i < collected.size(); ++i)
      collected[i].push_back(
          TracedOf(eval::AsTensor(results[state.size() + i]->example).Copy()));
    state.assign(results.begin(), results.begin() + std::ssize(state));
  }
  state.erase(state.begin());
  for (TracedValues& slices : collected) {
    FERRY_ASSIGN_OR_RETURN(
        state.emplace_back(),
        Context::Call(
            {"aten::stack", {ListOf(std::move(slices))}, {}, location}));
  }
  return state;
}

TracedPtr Invoke(std::string_view op, const std::vector<Operand>& args,
                 const std::vector<Keyword>& keywords, Here here,
                 std::function<absl::StatusOr<TracedValues>()> compute) {
  Invocation call = {
      .op = absl::StrCat(
          op.find("::") == std::string_view::npos ? "aten::" : "", op),
      .location = CallSite::Locate(here),
      .compute = std::move(compute)};
  for (const Operand& arg : args) call.args.push_back(arg.traced());
  for (const auto& [name, value] : keywords)
    call.keywords.emplace_back(name, value.traced());
  // Its sizes are known without its elements.
  if (call.op.starts_with("aten::sym_") && !args.empty() &&
      call.args[0] != nullptr && call.args[0]->lazy != nullptr &&
      !call.args[0]->lazy->made)
    call.args[0] =
        TracedOf(Placeholder(DType::kF32, call.args[0]->lazy->shape));
  absl::Status status = StatusOf(call.all());
  if (status.ok()) {
    absl::StatusOr<TracedPtr> result = Context::Current().Call(call);
    if (result.ok()) return *std::move(result);
    status = result.status();
  }
  // The result of an in-place operator is often dropped, so its target fails
  // too. A capture leaves the model's own tensors alone, and keeps the error
  // itself.
  const TracedPtr target =
      op.ends_with('_') && !args.empty() ? args[0].traced() : nullptr;
  if (target != nullptr && entered == nullptr && !target->in_graph())
    target->status.Update(status);
  return FailedValue(std::move(status));
}

Tensors ResultsIn(const TracedPtr& result) {
  constexpr size_t kResultsOfFailure = 64;
  if (result == nullptr) return {};
  if (result->items) return TensorsOf(*result->items);
  return Tensors(result->status.ok() ? 1 : kResultsOfFailure, Tensor(result));
}

Arg ExampleValueOf(const TracedPtr& traced, Here here) {
  Context& context = Context::Current();
  const absl::StatusOr<Arg> value =
      traced->status.ok() ? context.ReadExample(traced, CallSite::Locate(here))
                          : traced->status;
  context.Report(value.status());
  return value.value_or(Arg());
}

TracedPtr FailedValue(absl::Status status) {
  Context::Current().Report(status);
  return std::make_shared<TracedValue>(
      TracedValue{.status = std::move(status)});
}

Tensor Failed(absl::Status status) {
  return Tensor(FailedValue(std::move(status)));
}

absl::Status ErrorAt(const LocationPtr& location, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(problem, Cite(location)));
}

uint64_t& NextSeed() {
  thread_local uint64_t seed = 0;
  return seed;
}

}  // namespace ferry::trace
