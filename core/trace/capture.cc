#include "ferry/core/trace/capture.h"

#include <algorithm>
#include <utility>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry::trace {
namespace {

bool IsTraced(const CellPtr& cell) { return cell != nullptr && cell->traced(); }

// Sizes of the model's own tensors, and arithmetic on such numbers.
bool IsStaticNumber(const Invocation& call) {
  return (call.op.starts_with("python::") ||
          call.op.starts_with("aten::sym_")) &&
         std::ranges::none_of(call.args, IsTraced);
}

// Learns what the declared sizes say about the condition of one node.
class Probe : public OperatorOverrides {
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

CellPtr Capture::Traced(Arg example, Value* value,
                        const LocationPtr& location) const {
  return std::make_shared<Cell>(Cell{.example = std::move(example),
                                     .symbol = value,
                                     .scope = scope_,
                                     .location = location});
}

CellPtr Capture::Lift(const CellPtr& cell) {
  if (cell != nullptr && cell->items) {
    Cells items;
    for (const CellPtr& item : *cell->items) items.push_back(Lift(item));
    return ListOf(std::move(items));
  }
  const HostTensor* tensor =
      cell != nullptr && !cell->traced() ? cell->example.tensor() : nullptr;
  if (tensor == nullptr) return cell;
  const auto [entry, added] = lifted_.try_emplace(cell.get());
  if (added) {
    // The node of an open region is appended later, so the constant precedes
    // it.
    Value* constant = program_.graph.AppendConstant(
        *tensor, names_.Take(cell->name.empty() ? "constant" : cell->name));
    const CellPtr stand_in =
        Traced(cell->is_parameter ? tensor->ReadOnly() : tensor->Copy(),
               constant, cell->location);
    stand_in->scope = scopes_[0];
    entry->second = {cell, stand_in};
  }
  return entry->second.stand_in;
}

CellPtr Capture::Temporary(const CellPtr& cell) const {
  if (cell == nullptr) return nullptr;
  if (!cell->items) return Traced(cell->example, nullptr, cell->location);
  Cells items;
  for (const CellPtr& item : *cell->items) items.push_back(Temporary(item));
  return ListOf(std::move(items));
}

// Stand-ins do not share memory as their originals may.
absl::Status Capture::CheckWrites() const {
  for (const auto& [cell, lifted] : lifted_) {
    if (lifted.written == nullptr) continue;
    for (const auto& [other, unused] : lifted_) {
      if (other != cell &&
          other->example.tensor()->Overlaps(*cell->example.tensor())) {
        return ErrorAt(
            lifted.written,
            "this writes to a tensor that shares memory with another one from "
            "outside the model's forward; take such views inside it");
      }
    }
  }
  return absl::OkStatus();
}

Cells Capture::AddOutputs(Node& node, const Cells& results) {
  const std::string stem = node.op.substr(node.op.rfind(':') + 1);
  Cells outputs;
  for (const CellPtr& result : results) {
    Value* value = node.AddOutput({}, names_.Take(stem));
    outputs.push_back(result ? Traced(result->example, value, node.location)
                             : nullptr);
  }
  return outputs;
}

absl::StatusOr<CellPtr> Capture::Call(const Invocation& given) {
  if (IsStaticNumber(given)) return Context::Call(given);
  Invocation call = given;
  for (CellPtr& arg : call.args) arg = Lift(arg);
  for (auto& [name, arg] : call.keywords) arg = Lift(arg);
  eval::Effects effects;
  ++unrecorded_;
  const absl::StatusOr<CellPtr> result = Run(call, effects);
  --unrecorded_;
  if (absl::IsPermissionDenied(result.status()))
    return ErrorAt(call.location,
                   "this writes to a parameter; only a buffer may change");
  FERRY_RETURN_IF_ERROR(result.status());
  if (unrecorded_ > 0) return Temporary(*result);
  for (const HostTensor& target : effects.written) {
    for (auto& [cell, lifted] : lifted_) {
      if (!lifted.written &&
          lifted.stand_in->example.tensor()->Overlaps(target))
        lifted.written = call.location;
    }
  }

  Node* node =
      block_->Append(call.op, call.Args(&Cell::symbol), {}, call.location);
  node->attrs = call.Keywords(&Cell::symbol);
  if (*result == nullptr) return nullptr;
  if ((*result)->items) return ListOf(AddOutputs(*node, *(*result)->items));
  return AddOutputs(*node, {*result})[0];
}

bool Capture::Proves(const CellPtr& condition, bool answer) {
  const Probe probe;
  block_->Append(Probe::kOp, {condition->symbol}, {});
  const Tree outputs = std::exchange(program_.outputs, {Tree::Kind::kSequence});
  // A failure leaves the question open here, and is the backend's to report.
  Elaborate(program_, {.rules = {.follow_sizes = true, .follow_values = true},
                       .overrides = &probe})
      .IgnoreError();
  program_.outputs = outputs;
  block_->nodes.pop_back();
  return probe.truth == (answer ? Truth::kTrue : Truth::kFalse);
}

absl::StatusOr<bool> Capture::Branch(const CellPtr& given,
                                     std::optional<bool> fallback) {
  const CellPtr condition = Lift(given);
  FERRY_ASSIGN_OR_RETURN(const bool answer,
                         Context::Branch(condition, fallback));
  if (!condition->traced() || unrecorded_ > 0) return answer;
  if (fallback && policy_ == SizeOblivious::kHalf) {
    const bool proved = answer != *fallback && block_ == &program_.graph &&
                        Proves(condition, answer);
    return proved ? answer : *fallback;
  }
  block_->Append(kAssumeOp, {condition->symbol, answer}, {},
                 condition->location);
  return answer;
}

absl::StatusOr<Arg> Capture::Reveal(const CellPtr& given,
                                    const LocationPtr& location) {
  // A tensor from outside is a constant, unless the model has written to it.
  const auto lifted = lifted_.find(given.get());
  const bool changed =
      lifted != lifted_.end() && lifted->second.written != nullptr;
  const CellPtr cell = changed ? lifted->second.stand_in : given;
  FERRY_ASSIGN_OR_RETURN(Arg value, Context::Reveal(cell, location));
  if (!cell->traced() || unrecorded_ > 0) return value;
  const HostTensor* tensor = value.tensor();
  FERRY_ASSIGN_OR_RETURN(
      CellPtr same, Call({tensor ? "aten::eq" : "python::eq",
                          {cell, CellOf(tensor ? Arg(tensor->Copy()) : value)},
                          {},
                          location}));
  if (tensor != nullptr) {
    FERRY_ASSIGN_OR_RETURN(same, Call({"aten::all", {same}, {}, location}));
  }
  FERRY_RETURN_IF_ERROR(Branch(same, std::nullopt).status());
  return value;
}

absl::Status Capture::Return(const Cells& results,
                             const LocationPtr& location) {
  FERRY_RETURN_IF_ERROR(CheckOwned(results, location));
  for (const CellPtr& result : results) {
    if (result == nullptr) return ErrorAt(location, "a condition is None");
    const CellPtr cell = Lift(result->traced() || result->example.tensor()
                                  ? result
                                  : CellOf(eval::AsTensor(result->example)));
    block_->results.push_back(cell->symbol.value());
  }
  return absl::OkStatus();
}

absl::Status Capture::Finish(const Cells& results) {
  FERRY_RETURN_IF_ERROR(status());
  FERRY_RETURN_IF_ERROR(StatusOf(results));
  FERRY_RETURN_IF_ERROR(Return(results, nullptr));
  return CheckWrites();
}

absl::StatusOr<Cells> Capture::Record(Block& region, const Body& body,
                                      const std::vector<Arg>& params,
                                      const LocationPtr& location) {
  Block* outer_block = std::exchange(block_, &region);
  const auto outer_scope = std::exchange(
      scope_, scopes_.emplace_back(std::make_shared<Scope>(Scope{this})));
  Cells cells;
  for (const Arg& example : params)
    cells.push_back(
        Traced(example, region.AddParam({}, names_.Take("carried")), location));
  absl::StatusOr<Cells> results = body(cells);
  if (results.ok()) {
    if (absl::Status status = Return(*results, location); !status.ok())
      results = status;
  }
  scope_->open = false;
  scope_ = outer_scope;
  block_ = outer_block;
  return results;
}

absl::StatusOr<Cells> Capture::If(const CellPtr& given, const Body& then,
                                  const Body& otherwise,
                                  const LocationPtr& location) {
  const CellPtr condition = Lift(given);
  if (!IsTraced(condition) || unrecorded_ > 0)
    return Context::If(condition, then, otherwise, location);
  FERRY_ASSIGN_OR_RETURN(const bool first,
                         Context::Branch(condition, std::nullopt));
  std::vector<Block> regions(2);
  FERRY_ASSIGN_OR_RETURN(const Cells if_true,
                         Record(regions[0], then, {}, location));
  FERRY_ASSIGN_OR_RETURN(const Cells if_false,
                         Record(regions[1], otherwise, {}, location));
  Node* node = block_->Append(kIfOp, {condition->symbol}, {}, location);
  node->regions = std::move(regions);
  return AddOutputs(*node, *Lift(ListOf(first ? if_true : if_false))->items);
}

absl::StatusOr<Cells> Capture::Loop(const Cells& given, const Body& body,
                                    const LocationPtr& location) {
  const Cells args = *Lift(ListOf(given))->items;
  if (unrecorded_ > 0) return Context::Loop(args, body, location);
  FERRY_RETURN_IF_ERROR(CheckOwned(args, location));
  std::vector<Arg> params = {0};
  for (const CellPtr& carried : std::span(args).subspan(2))
    params.emplace_back(eval::AsTensor(carried->example).Copy());
  std::vector<Block> regions(1);
  FERRY_RETURN_IF_ERROR(Record(regions[0], body, params, location).status());

  ++unrecorded_;
  const absl::StatusOr<Cells> results = Context::Loop(args, body, location);
  --unrecorded_;
  FERRY_RETURN_IF_ERROR(results.status());
  Node* node = block_->Append(
      kLoopOp, Invocation{.args = args}.Args(&Cell::symbol), {}, location);
  node->regions = std::move(regions);
  return AddOutputs(*node, *results);
}

}  // namespace ferry::trace
