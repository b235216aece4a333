#include "ferry/core/eval/evaluate.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/eval/checks.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/memory.h"
#include "ferry/core/eval/stepper.h"
#include "ferry/core/eval/widened_weights.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/pin_layouts.h"

namespace ferry::eval {
namespace {

int Coarseness(DType dtype) {
  constexpr DType kByPrecision[] = {DType::kF64, DType::kF32, DType::kF16,
                                    DType::kBF16};
  const auto* found = std::ranges::find(kByPrecision, dtype);
  return found == std::end(kByPrecision) ? -1 : found - kByPrecision;
}

Traced Fresh(const HostTensor& tensor) {
  return {tensor, Fidelity().With({.coarsest = tensor.dtype()})};
}

using Releases = absl::flat_hash_map<const Node*, std::vector<const Value*>>;

Releases LastUses(const Block& graph, bool keep_results) {
  absl::flat_hash_map<const Value*, const Node*> last;
  for (const auto& node : graph.nodes) {
    const auto use = [&](const Value* value) { last[value] = node.get(); };
    ForEachRead(*node, use);
    for (const auto& output : node->outputs) use(output.get());
  }
  if (keep_results) {
    for (const Value* result : graph.results) last.erase(result);
  }
  Releases releases;
  for (const auto& [value, node] : last) releases[node].push_back(value);
  return releases;
}

Traced Given(const Value& param, const HostTensor& input) {
  return param.type.number ? Traced{NumberIn(input)} : Fresh(input);
}

class Interpreter {
 public:
  Interpreter(const Program& program, const Options& options, bool own_weights)
      : program_(program),
        options_(options),
        own_weights_(own_weights),
        memory_(program) {}

  absl::StatusOr<Evaluation> Run(std::span<const HostTensor> inputs) && {
    bindings_ = Bindings::OfInputs(program_, inputs);
    std::vector<Traced> params;
    params.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      params.push_back(Given(*program_.graph.params[i], inputs[i].Copy()));
    FERRY_ASSIGN_OR_RETURN(const std::vector<Traced> results,
                           RunBlock(program_.graph, params));
    for (const auto& [value, fidelity] : results) {
      evaluation_.outputs.push_back(AsTensor(value));
      evaluation_.fidelities.push_back(fidelity);
    }
    return std::move(evaluation_);
  }

  absl::Status Resume(PausedRun& run, size_t end, const Releases& releases) && {
    bindings_ = std::move(run.sizes);
    values_ = std::move(run.values);
    for (; run.next < end; ++run.next) {
      const Node& node = *program_.graph.nodes[run.next];
      FERRY_RETURN_IF_ERROR(RunNode(node));
      Release(releases, node);
    }
    run.sizes = std::move(bindings_);
    run.values = std::move(values_);
    return absl::OkStatus();
  }

 private:
  using Results = absl::StatusOr<std::vector<Traced>>;

  Results RunBlock(const Block& block, std::span<const Traced> params) {
    if (params.size() != block.params.size())
      return absl::InvalidArgumentError("a region has the wrong parameters");
    for (size_t i = 0; i < params.size(); ++i)
      values_[block.params[i].get()] = params[i];
    const Releases releases = &block == &program_.graph
                                  ? LastUses(block, /*keep_results=*/true)
                                  : Releases();
    for (const auto& node : block.nodes) {
      FERRY_RETURN_IF_ERROR(RunNode(*node));
      Release(releases, *node);
    }
    std::vector<Traced> results;
    results.reserve(block.results.size());
    for (const Value* result : block.results) results.push_back(Read(result));
    return results;
  }

  void Release(const Releases& releases, const Node& node) {
    const auto dying = releases.find(&node);
    if (dying == releases.end()) return;
    for (const Value* dead : dying->second) {
      // It may be a weight, or a view of one.
      if (const HostTensor* tensor = values_[dead].value.tensor())
        tensor->bytes().Evict();
      values_.erase(dead);
      memory_.Forget(dead);
    }
  }

  // A weight comes into being when it is first read, and so does its f32 form.
  Traced Read(const Value* value) {
    const auto [entry, added] = values_.try_emplace(value);
    if (!added) return entry->second;
    if (const HostTensor* weight = value->constant()) {
      entry->second =
          Fresh(own_weights_ ? CopyInOrder(*weight, MemoryOrder(*weight))
                             : weight->ReadOnly());
    } else if (const auto stored = WeightWidenedBy(value->producer)) {
      entry->second = Fresh(stored->Cast(DType::kF32));
      stored->bytes().Evict();
    }
    return entry->second;
  }

  // An operand of which a product or a lookup can read the stored weight, so
  // that its f32 form is never held whole. A user's operator could not.
  const Value* NarrowOperand(const Node& node) const {
    const Value* narrow = nullptr;
    node.ForEachOperand([&](const Value* operand) {
      const auto weight = WeightWidenedBy(operand->producer);
      if (weight && !values_.contains(operand) && weight->rank() == 2)
        narrow = operand;
    });
    return narrow != nullptr && IsProductOrLookup(node) && !options_.custom
               ? narrow
               : nullptr;
  }

  Arg Concrete(const Arg& arg, std::vector<Traced>& operands,
               const Value* narrow, const Arg& stored) {
    return arg.MapLeaves([&](const Arg& leaf) -> Arg {
      if (narrow != nullptr && leaf.value() == narrow)
        return operands.emplace_back(Traced{stored, {DType::kF32}}).value;
      if (leaf.value()) return operands.emplace_back(Read(leaf.value())).value;
      if (!leaf.is_number() || leaf.AsDouble()) return leaf;
      if (leaf.kind() == Arg::Kind::kBool)
        return bindings_.Of(leaf.cond()) == true;
      const std::optional<int64_t> size = bindings_.Of(leaf.expr());
      return size ? Expr(*size) : Expr::Invalid();
    });
  }

  absl::Status RunNode(const Node& node) {
    if (node.Is(kConstantOp)) return absl::OkStatus();
    if (WeightWidenedBy(&node) && !own_weights_ && !memory_.Follows(node)) {
      values_.erase(node.output());
      return absl::OkStatus();
    }
    const Value* narrow = NarrowOperand(node);
    const Arg stored = narrow != nullptr
                           ? Arg(WeightWidenedBy(narrow->producer)->ReadOnly())
                           : Arg();
    std::vector<Traced> operands;
    std::vector<Arg> args;
    std::vector<NamedArg> keywords;
    args.reserve(node.args.size());
    keywords.reserve(node.attrs.size());
    for (const Arg& arg : node.args)
      args.push_back(Concrete(arg, operands, narrow, stored));
    for (const auto& [name, arg] : node.attrs)
      keywords.push_back({name, Concrete(arg, operands, narrow, stored)});
    if (node.Is(kAssumeOp)) return CheckAssumption(node, args);
    if (node.Is(kLayoutOp)) {
      if (node.input() != nullptr)
        values_[node.input()].value = memory_.Record(node, args[0]);
      return absl::OkStatus();
    }
    if (program_.is_elaborated && node.Is(kCheckOp))
      return CheckCondition(node, args[0]);
    if (program_.is_elaborated && node.Is("ferry::define")) {
      bindings_.values[std::string(args[1].text())] =
          AsTensor(args[0]).ToInts()[0];
      return absl::OkStatus();
    }
    Fidelity fidelity;
    for (const Traced& operand : operands)
      fidelity = fidelity.With(operand.fidelity);
    // Nothing has been rounded in 16 bits.
    if (WeightWidenedBy(&node)) fidelity.coarsest = DType::kF32;

    FERRY_ASSIGN_OR_RETURN(
        std::vector<Traced> results,
        node.Is(kIfOp) ? RunIf(node, args, fidelity)
        : node.Is(kLoopOp)
            ? RunLoop(node, args, fidelity)
            : RunOperator(node, args, keywords, fidelity, stored.tensor()));
    if (stored.tensor() != nullptr) stored.tensor()->bytes().Evict();
    if (results.size() != node.outputs.size() && !node.outputs.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(node.op, " gives ", Counted(results.size(), "result"),
                       ", but the graph expects ", node.outputs.size(),
                       Cite(node.location)));
    }
    results.resize(node.outputs.size());
    if (options_.observer) options_.observer(node, operands, results);
    for (size_t i = 0; i < results.size(); ++i) {
      if (program_.is_elaborated) BindSizes(*node.output(i), results[i].value);
      values_[node.output(i)] = std::move(results[i]);
    }
    return absl::OkStatus();
  }

  // Primitives name the sizes that the data decides.
  void BindSizes(const Value& value, const Arg& result) {
    const HostTensor* tensor = result.tensor();
    if (tensor == nullptr || tensor->rank() != value.rank()) return;
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (const std::string* name = value.shape()[axis].AsSymbol())
        bindings_.values[*name] = tensor->shape()[axis];
    }
  }

  Results RunOperator(const Node& node, std::span<const Arg> args,
                      std::span<const NamedArg> keywords, Fidelity fidelity,
                      const HostTensor* widened) {
    Effects effects = {.seed = seed_,
                       .may_call_primitives = program_.is_elaborated,
                       .widened = widened};
    const ops::Overloads overloads = ops::FindOperator(node.op);
    std::optional<absl::StatusOr<Arg>> given;
    if (options_.custom) given = options_.custom(node, args, keywords);
    if (!given) {
      given = memory_.Apply(node, args, keywords,
                            [&](auto op, auto operands, auto named) {
                              return Apply(op, operands, named, effects,
                                           node.location, options_.hook);
                            });
    }
    FERRY_ASSIGN_OR_RETURN(const Arg result, *std::move(given));
    seed_ = effects.seed;
    evaluation_.undefined |= effects.undefined;
    fidelity.random_values |= effects.drew_random;
    fidelity.random_shape |= fidelity.random_values && effects.sized_by_data;
    for (const HostTensor& written : effects.written) Spread(written, fidelity);
    // A size is exact even if the elements are random.
    if (node.op.find("sym_size") != std::string::npos && !fidelity.random_shape)
      fidelity = {};

    std::vector<Traced> results;
    for (const Arg& item :
         result.is_list() ? result.items() : std::span(&result, 1)) {
      const DType dtype = item.tensor() ? item.tensor()->dtype() : DType{};
      results.push_back({item, fidelity.With({.coarsest = dtype})});
    }
    // An in-place view, such as squeeze_, changes what its operand stands for.
    if (overloads.in_place && !overloads.rows.empty() &&
        overloads.rows[0]->def->is_view && !results.empty()) {
      values_[(node.args.empty() ? node.attr("self") : node.arg(0)).value()] =
          results[0];
    }
    return results;
  }

  // Whatever shares memory with a written tensor is no more exact than it.
  void Spread(const HostTensor& written, const Fidelity& fidelity) {
    if (!fidelity.random_values && !IsHalf(fidelity.coarsest)) return;
    for (auto& [value, traced] : values_) {
      const HostTensor* tensor = traced.value.tensor();
      if (tensor != nullptr && tensor->Overlaps(written))
        traced.fidelity = traced.fidelity.With(fidelity);
    }
  }

  // A random choice makes everything about its results random.
  static Results DecidedBy(Fidelity choice, std::vector<Traced> results) {
    choice.random_shape |= choice.random_values;
    for (Traced& result : results)
      result.fidelity = result.fidelity.With(choice);
    return results;
  }

  Results RunIf(const Node& node, std::span<const Arg> args,
                const Fidelity& fidelity) {
    if (args.size() != 1 || node.regions.size() != 2)
      return absl::InvalidArgumentError("an If is malformed");
    FERRY_ASSIGN_OR_RETURN(const bool first, Truthy({args[0]}, node));
    ++evaluation_.branches[&node][first ? 0 : 1];
    const Block& taken = node.regions[first ? 0 : 1];
    FERRY_ASSIGN_OR_RETURN(std::vector<Traced> results, RunBlock(taken, {}));
    memory_.Pass(taken.results, results, node.outputs);
    return DecidedBy(fidelity, std::move(results));
  }

  Results RunLoop(const Node& node, std::span<const Arg> args,
                  Fidelity fidelity) {
    if (args.size() < 2 || node.regions.size() != 1 ||
        node.regions[0].results.size() < args.size() - 1) {
      return absl::InvalidArgumentError("a Loop is malformed");
    }
    const Block& body = node.regions[0];
    const HostTensor count =
        AsTensor(args[0].is_none() ? Arg(INT64_MAX) : args[0]);
    if (count.numel() != 1) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a loop's count needs one element", Cite(node.location)));
    }
    const int64_t limit = count.ToInts()[0];
    Traced condition = {args[1].is_none() ? Arg(true) : args[1]};
    std::vector<Traced> state = {{}};  // The counter, then what is carried.
    for (const Arg& value : args.subspan(2)) state.push_back({value, fidelity});
    std::vector<std::vector<Traced>> collected(body.results.size() -
                                               state.size());
    std::vector<Value*> carried = {nullptr};
    for (size_t i = 2; i < args.size(); ++i) carried.push_back(node.input(i));
    for (int64_t trip = 0; trip < limit; ++trip) {
      FERRY_ASSIGN_OR_RETURN(const bool goes_on, Truthy(condition, node));
      if (!goes_on) break;
      if (++evaluation_.loop_trips > options_.max_loop_trips) {
        return absl::ResourceExhaustedError(
            absl::StrCat("loops ran for more than ", options_.max_loop_trips,
                         " trips", Cite(node.location)));
      }
      state[0] = {trip};
      memory_.Pass(carried, state, body.params);
      carried = body.results;
      FERRY_ASSIGN_OR_RETURN(const std::vector<Traced> results,
                             RunBlock(body, state));
      condition = results[0];
      fidelity = fidelity.With(condition.fidelity);
      std::copy_n(results.begin(), state.size(), state.begin());
      for (size_t i = 0; i < collected.size(); ++i) {
        const Traced& slice = results[state.size() + i];
        collected[i].push_back({AsTensor(slice.value).Copy(), slice.fidelity});
      }
    }
    state.erase(state.begin());
    memory_.Pass(std::span(carried).subspan(1), state, node.outputs);
    for (const std::vector<Traced>& slices : collected) {
      FERRY_ASSIGN_OR_RETURN(const Traced stacked,
                             Stack(node, state.size(), slices));
      state.push_back(stacked);
    }
    return DecidedBy(fidelity, std::move(state));
  }

  absl::StatusOr<Traced> Stack(const Node& node, size_t output,
                               std::span<const Traced> slices) {
    if (slices.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("a loop that collects result ", output, " made no trip",
                       Cite(node.location)));
    }
    std::vector<Arg> parts;
    Traced stacked;
    for (const Traced& slice : slices) {
      parts.push_back(slice.value);
      stacked.fidelity = stacked.fidelity.With(slice.fidelity);
    }
    Effects effects;
    const Arg list = parts;
    FERRY_ASSIGN_OR_RETURN(
        stacked.value, Apply("stack", {&list, 1}, {}, effects, node.location));
    return stacked;
  }

  const Program& program_;
  const Options& options_;
  bool own_weights_;
  Memory memory_;
  Bindings bindings_;
  uint64_t seed_ = 0;
  absl::flat_hash_map<const Value*, Traced> values_;
  Evaluation evaluation_;
};

}  // namespace

Fidelity Fidelity::With(const Fidelity& other) const {
  return {Coarseness(other.coarsest) > Coarseness(coarsest) ? other.coarsest
                                                            : coarsest,
          random_values || other.random_values,
          random_shape || other.random_shape};
}

absl::StatusOr<Evaluation> Evaluate(const Program& program,
                                    std::span<const HostTensor> inputs,
                                    const Options& options) {
  FERRY_RETURN_IF_ERROR(CheckInputs(program, inputs));
  // Few programs change a weight, so the first attempt does not copy any.
  absl::StatusOr<Evaluation> evaluation =
      Interpreter(program, options, /*own_weights=*/false).Run(inputs);
  if (!HasCause(evaluation.status(), Cause::kWriteToReadOnlyTensor))
    return evaluation;
  if (options.on_restart) options.on_restart();
  return Interpreter(program, options, /*own_weights=*/true).Run(inputs);
}

Stepper::Stepper(const Program& program)
    : program_(program),
      releases_(LastUses(program.graph, /*keep_results=*/false)) {}

PausedRun Stepper::Start(std::span<const HostTensor> inputs) const {
  PausedRun run = {.sizes = Bindings::OfInputs(program_, inputs)};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value* param = program_.graph.params[i].get();
    run.values[param] = Given(*param, inputs[i]);
  }
  return run;
}

absl::Status Stepper::RunUntil(size_t end, PausedRun& run) const {
  const Options options;
  return Interpreter(program_, options, /*own_weights=*/false)
      .Resume(run, end, releases_);
}

}  // namespace ferry::eval
