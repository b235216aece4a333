#include "ferry/core/trace/context.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/trace/call_site.h"

namespace ferry::trace {
namespace {

thread_local Context* entered = nullptr;

absl::StatusOr<bool> Truth(const CellPtr& condition,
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

}  // namespace

CellPtr CellOf(Arg example, const LocationPtr& location) {
  if (example.is_none()) return nullptr;
  if (!example.is_list())
    return std::make_shared<Cell>(
        Cell{.example = std::move(example), .location = location});
  Cells items;
  for (const Arg& item : example.items())
    items.push_back(CellOf(item, location));
  return ListOf(std::move(items));
}

CellPtr ListOf(Cells items) {
  return std::make_shared<Cell>(Cell{.items = std::move(items)});
}

Cells CellsOf(const Tensors& tensors) {
  Cells cells;
  for (const Tensor& tensor : tensors) cells.push_back(tensor.cell());
  return cells;
}

Tensors TensorsOf(const Cells& cells) {
  return Tensors(cells.begin(), cells.end());
}

absl::Status StatusOf(const Cells& cells) {
  for (const CellPtr& cell : cells) {
    if (cell != nullptr)
      FERRY_RETURN_IF_ERROR(cell->items ? StatusOf(*cell->items)
                                        : cell->status);
  }
  return absl::OkStatus();
}

Arg ArgOf(const CellPtr& cell, Arg Cell::* field) {
  if (cell == nullptr) return {};
  if (!cell->items) return cell->traced() ? (*cell).*field : cell->example;
  std::vector<Arg> items;
  for (const CellPtr& item : *cell->items) items.push_back(ArgOf(item, field));
  return items;
}

Cells Invocation::all() const {
  Cells cells = args;
  for (const auto& [name, cell] : keywords) cells.push_back(cell);
  return cells;
}

std::vector<Arg> Invocation::Args(Arg Cell::* field) const {
  std::vector<Arg> values;
  values.reserve(args.size());
  for (const CellPtr& cell : args) values.push_back(ArgOf(cell, field));
  return values;
}

std::vector<NamedArg> Invocation::Keywords(Arg Cell::* field) const {
  std::vector<NamedArg> values;
  values.reserve(keywords.size());
  for (const auto& [name, cell] : keywords)
    values.push_back({name, ArgOf(cell, field)});
  return values;
}

Context& Context::Current() {
  thread_local Context plain;
  return entered != nullptr ? *entered : plain;
}

Context::Enter::Enter(Context& context)
    : outer_(std::exchange(entered, &context)) {}
Context::Enter::~Enter() { entered = outer_; }

absl::Status Context::CheckOwned(const Cells& cells,
                                 const LocationPtr& location) const {
  for (const CellPtr& cell : cells) {
    if (cell != nullptr && cell->items)
      FERRY_RETURN_IF_ERROR(CheckOwned(*cell->items, location));
    if (cell == nullptr || !cell->traced()) continue;
    if (cell->scope->context != this) {
      return ErrorAt(
          location,
          "a traced value is used on another thread, or in another trace");
    }
    if (!cell->scope->open) {
      return ErrorAt(
          location,
          "a value has left a Cond, While or Scan other than as its result");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<CellPtr> Context::Run(const Invocation& call,
                                     eval::Effects& effects) {
  FERRY_RETURN_IF_ERROR(CheckOwned(call.all(), call.location));
  if (call.compute) {
    FERRY_ASSIGN_OR_RETURN(Cells results, call.compute());
    return ListOf(std::move(results));
  }
  if (call.op.starts_with(kVerbatimPrefix))
    return ErrorAt(call.location, "OnnxOp can be used only in a lowering");
  effects.seed = NextSeed();
  FERRY_ASSIGN_OR_RETURN(
      Arg result,
      eval::Apply(call.op, call.Args(&Cell::example),
                  call.Keywords(&Cell::example), effects, call.location));
  NextSeed() = effects.seed;
  return CellOf(std::move(result), call.location);
}

absl::StatusOr<CellPtr> Context::Call(const Invocation& call) {
  eval::Effects effects;
  return Run(call, effects);
}

absl::StatusOr<bool> Context::Branch(const CellPtr& condition,
                                     std::optional<bool>) {
  FERRY_RETURN_IF_ERROR(CheckOwned({condition}, condition->location));
  return Truth(condition, condition->location);
}

absl::StatusOr<Arg> Context::Reveal(const CellPtr& cell,
                                    const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(CheckOwned({cell}, location));
  return cell->example;
}

absl::StatusOr<Cells> Context::If(const CellPtr& condition, const Body& then,
                                  const Body& otherwise,
                                  const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(CheckOwned({condition}, location));
  FERRY_ASSIGN_OR_RETURN(const bool first, Truth(condition, location));
  return (first ? then : otherwise)({});
}

absl::StatusOr<Cells> Context::Loop(const Cells& args, const Body& body,
                                    const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(CheckOwned(args, location));
  const int64_t trips =
      args[0] ? args[0]->example.AsInt().value_or(0) : INT64_MAX;
  Cells state(args.begin() + 1,
              args.end());  // The condition, then what is carried.
  if (state[0] == nullptr) state[0] = CellOf(true);
  std::vector<Cells> collected;
  for (int64_t trip = 0; trip < trips; ++trip) {
    FERRY_ASSIGN_OR_RETURN(const bool goes_on, Truth(state[0], location));
    if (!goes_on) break;
    state[0] = CellOf(trip);
    FERRY_ASSIGN_OR_RETURN(const Cells results, body(state));
    collected.resize(results.size() - state.size());
    for (size_t i = 0; i < collected.size(); ++i)
      collected[i].push_back(
          CellOf(eval::AsTensor(results[state.size() + i]->example).Copy()));
    state.assign(results.begin(), results.begin() + std::ssize(state));
  }
  state.erase(state.begin());
  for (Cells& slices : collected) {
    FERRY_ASSIGN_OR_RETURN(
        state.emplace_back(),
        Context::Call(
            {"aten::stack", {ListOf(std::move(slices))}, {}, location}));
  }
  return state;
}

CellPtr Invoke(std::string_view op, const std::vector<Operand>& args,
               const std::vector<Keyword>& keywords, Here here,
               std::function<absl::StatusOr<Cells>()> compute) {
  Invocation call = {
      .op = absl::StrCat(
          op.find("::") == std::string_view::npos ? "aten::" : "", op),
      .location = CallSite::Locate(here),
      .compute = std::move(compute)};
  for (const Operand& arg : args) call.args.push_back(arg.cell());
  for (const auto& [name, value] : keywords)
    call.keywords.emplace_back(name, value.cell());
  absl::Status status = StatusOf(call.all());
  if (status.ok()) {
    absl::StatusOr<CellPtr> result = Context::Current().Call(call);
    if (result.ok()) return *std::move(result);
    status = result.status();
  }
  // The result of an in-place operator is often dropped, so its target fails
  // too. A capture leaves the model's own tensors alone, and keeps the error
  // itself.
  const CellPtr target =
      op.ends_with('_') && !args.empty() ? args[0].cell() : nullptr;
  if (target != nullptr && entered == nullptr && !target->traced())
    target->status.Update(status);
  return FailedCell(std::move(status));
}

Tensors ResultsIn(const CellPtr& result) {
  constexpr size_t kResultsOfFailure = 64;
  if (result == nullptr) return {};
  if (result->items) return TensorsOf(*result->items);
  return Tensors(result->status.ok() ? 1 : kResultsOfFailure, Tensor(result));
}

Arg Revealed(const CellPtr& cell, Here here) {
  Context& context = Context::Current();
  const absl::StatusOr<Arg> value =
      cell->status.ok() ? context.Reveal(cell, CallSite::Locate(here))
                        : cell->status;
  context.Report(value.status());
  return value.value_or(Arg());
}

CellPtr FailedCell(absl::Status status) {
  Context::Current().Report(status);
  return std::make_shared<Cell>(Cell{.status = std::move(status)});
}

Tensor Failed(absl::Status status) {
  return Tensor(FailedCell(std::move(status)));
}

absl::Status ErrorAt(const LocationPtr& location, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(problem, Cite(location)));
}

uint64_t& NextSeed() {
  thread_local uint64_t seed = 0;
  return seed;
}

}  // namespace ferry::trace
