#include "ferry/core/frontends/mxnet/reader.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/example_sizes.h"
#include "ferry/core/frontends/inputs.h"
#include "ferry/core/frontends/mxnet/operators.h"
#include "ferry/core/frontends/mxnet/params.h"
#include "ferry/core/frontends/mxnet/symbol.h"

namespace ferry::mxnet {
namespace {

// Drops the inputs that inference does not read. Gives which nodes are left.
absl::StatusOr<std::vector<bool>> Prune(Symbol& symbol) {
  std::vector<bool> needed(symbol.nodes.size());
  for (const Symbol::Entry& head : symbol.heads) needed[head.node] = true;
  std::map<std::string, LocationPtr> missing;
  for (size_t i = symbol.nodes.size(); i-- > 0;) {
    Symbol::Node& node = symbol.nodes[i];
    if (!needed[i] || node.is_variable()) continue;
    if (const Operator* op = FindOperator(node.op)) {
      node.inputs.resize(std::min(node.inputs.size(), op->used_inputs));
    } else {
      missing[node.op] = node.location;
    }
    for (const Symbol::Entry& input : node.inputs) needed[input.node] = true;
  }
  if (missing.empty()) return needed;
  std::vector<std::string_view> names;
  std::string places;
  for (const auto& [name, location] : missing) {
    names.push_back(name);
    places += Cite(location);
  }
  return absl::UnimplementedError(
      absl::StrCat(Counted(names.size(), "unsupported MXNet operator"), ": ",
                   absl::StrJoin(names, ", "), places));
}

bool IsNamedLikeWeight(std::string_view name) {
  constexpr std::string_view kEndings[] = {
      "weight",     "bias",         "gamma",       "beta",      "moving_mean",
      "moving_var", "running_mean", "running_var", "parameters"};
  return std::ranges::any_of(
      kEndings, [&](std::string_view end) { return name.ends_with(end); });
}

absl::Status LacksWeight(const std::string& name,
                         const std::string& params_path) {
  if (params_path.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no .params file lies beside it, and it needs ", name,
                     "; add --params FILE"));
  }
  return absl::NotFoundError(
      absl::StrCat(params_path, " does not hold the weight ", name,
                   "\n  Use the file that was saved with the symbol, by "
                   "net.export() or a checkpoint; "
                   "save_parameters() gives other names."));
}

// Whether the node fills an array that has a size left for MXNet to infer.
// Outside numpy mode, an empty shape leaves even the rank open.
bool HasOpenSize(const Call& call) {
  if (call.count() > 0) return false;
  const Dims shape = call.ints("shape");
  const bool fills = call.op().starts_with("_zeros") || call.op() == "_ones" ||
                     call.op() == "_full";
  return std::ranges::count(shape, call.open_size()) > 0 ||
         (fills && shape.empty() && call.open_size() == 0);
}

// Whether MXNet takes such a size from the operator's other inputs.
bool InfersOpenSize(std::string_view op) {
  return op == "RNN" ||
         (FindBinaryOperator(op) != nullptr && !op.starts_with("broadcast") &&
          !op.starts_with("_np"));
}

// Whether the operator is right when such a size is given to it as 1.
bool TakesOpenSize(std::string_view op) {
  return op == "RNN" || op == "FullyConnected" || op == "Activation" ||
         op == "Dropout" || op == "SliceChannel" || op == "_copy" ||
         FindBinaryOperator(op) != nullptr;
}

class Reader {
 public:
  Reader(Symbol symbol, std::vector<bool> needed, Params params)
      : symbol_(std::move(symbol)),
        needed_(std::move(needed)),
        params_(std::move(params)) {}

  absl::Status DeclareInputs(const LoadOptions& options,
                             const std::string& params_path) {
    const std::vector<std::string> given = GivenNames(options);
    std::vector<RecordedInput> inputs;
    Program scratch;
    Emitter errors(scratch);
    for (size_t i = 0; i < symbol_.nodes.size(); ++i) {
      const Symbol::Node& node = symbol_.nodes[i];
      if (!needed_[i] || !node.is_variable() || params_.contains(node.name) ||
          !input_indices_.try_emplace(node.name, inputs.size()).second) {
        continue;
      }
      if (IsNamedLikeWeight(node.name) &&
          std::ranges::count(given, node.name) == 0) {
        return LacksWeight(node.name, params_path);
      }
      errors.builder().set_location(node.location);
      inputs.push_back(Recorded(Call(errors, symbol_, node, {}), node.name));
      program_.inputs.children.push_back({Tree::Kind::kLeaf, node.name});
    }
    FERRY_RETURN_IF_ERROR(errors.status());
    return AddInputs(inputs, options, program_);
  }

  absl::StatusOr<Program> Translate() && {
    program_.static_sizes_are_literals = true;
    Emitter emitter(program_);
    outputs_.resize(symbol_.nodes.size());
    for (const bool variables : {true, false}) {
      for (size_t i = 0; i < symbol_.nodes.size() && emitter.ok(); ++i) {
        const Symbol::Node& node = symbol_.nodes[i];
        if (!needed_[i] || node.is_variable() != variables) continue;
        emitter.builder().set_location(node.location);
        outputs_[i] =
            variables ? Variable(emitter, node) : Operation(emitter, node);
      }
    }
    program_.outputs.kind = Tree::Kind::kDict;
    for (const Symbol::Entry& head : symbol_.heads) AddOutput(emitter, head);
    FERRY_RETURN_IF_ERROR(emitter.status());
    FERRY_RETURN_IF_ERROR(
        ChooseExampleSizes(emitter.builder().sizes(), program_));
    return std::move(program_);
  }

 private:
  struct Outputs {
    std::vector<Array> arrays;
    bool open = false;   // As of HasOpenSize.
    bool fixed = false;  // Computed from weights alone.
  };

  RecordedInput Recorded(const Call& variable, const std::string& name) const {
    RecordedInput input = {.name = name,
                           .usual = variable.dtype(DType::kF32, "__dtype__")};
    for (const int64_t size : variable.ints("__shape__")) {
      input.type.dtype = input.usual;
      input.type.shape.push_back(
          size < (symbol_.numpy_shapes ? 0 : 1) ? Expr::Invalid() : Expr(size));
    }
    return input;
  }

  Outputs Variable(Emitter& emitter, const Symbol::Node& node) const {
    const auto weight = params_.find(node.name);
    if (weight == params_.end()) {
      return {{Array(
          emitter, program_.graph.params[input_indices_.at(node.name)].get())}};
    }
    return {.arrays = {Array(emitter, emitter.builder().Constant(weight->second,
                                                                 node.name))},
            .fixed = true};
  }

  Array Read(Emitter& emitter, const Symbol::Entry& entry) const {
    const std::vector<Array>& arrays = outputs_[entry.node].arrays;
    if (entry.output < arrays.size()) return arrays[entry.output];
    return emitter.Unsupported(absl::StrCat(
        "using output ", entry.output, " of ", symbol_.nodes[entry.node].name));
  }

  Outputs Operation(Emitter& emitter, const Symbol::Node& node) const {
    std::vector<Array> inputs;
    bool any_open = false, any_data = false;
    for (const Symbol::Entry& entry : node.inputs) {
      inputs.push_back(Read(emitter, entry));
      any_open |= outputs_[entry.node].open;
      any_data |= !outputs_[entry.node].open && !outputs_[entry.node].fixed;
    }
    const Call call(emitter, symbol_, node, std::move(inputs));
    if (any_open && !TakesOpenSize(node.op))
      call.Unsupported("an input whose shape has a 0 for an unknown size");
    const bool opens = HasOpenSize(call);
    Outputs outputs = {FindOperator(node.op)->rule(call).arrays};
    // After any other operator, a size of 1 may still stand for an open one.
    const bool settled =
        any_data && (InfersOpenSize(node.op) ||
                     std::ranges::none_of(outputs.arrays, [](const Array& x) {
                       return std::ranges::count(x.shape(), Expr(1)) > 0;
                     }));
    outputs.open = opens || (any_open && !settled);
    outputs.fixed = !outputs.open && !any_data;
    for (Array& array : outputs.arrays) {
      if (!symbol_.numpy_shapes && !call.is_numpy()) array = WithAnAxis(array);
      if (emitter.ok() && array.value()->name.empty())
        array.value()->name = node.name;
    }
    return outputs;
  }

  void AddOutput(Emitter& emitter, const Symbol::Entry& head) {
    if (!emitter.ok()) return;
    const Symbol::Node& node = symbol_.nodes[head.node];
    emitter.builder().set_location(node.location);
    if (outputs_[head.node].open)
      emitter.Unsupported("an output whose shape has a 0 for an unknown size");
    program_.graph.results.push_back(Read(emitter, head).value());
    const bool several =
        std::ranges::any_of(symbol_.heads, [&](const Symbol::Entry& other) {
          return other.node == head.node && other.output > 0;
        });
    program_.outputs.children.push_back(
        {Tree::Kind::kLeaf,
         absl::StrCat(node.name, "_output",
                      several ? absl::StrCat(head.output) : "")});
  }

  Symbol symbol_;
  std::vector<bool> needed_;
  Params params_;
  std::map<std::string, size_t> input_indices_;
  Program program_;
  std::vector<Outputs> outputs_;
};

}  // namespace

absl::StatusOr<Program> ReadProgram(std::string_view content,
                                    const std::string& path,
                                    const LoadOptions& options) {
  FERRY_ASSIGN_OR_RETURN(
      Symbol symbol,
      ParseSymbol(content, std::filesystem::path(path).filename()));
  FERRY_ASSIGN_OR_RETURN(std::vector<bool> needed, Prune(symbol));
  std::string params_path = options.params;
  if (params_path.empty()) {
    FERRY_ASSIGN_OR_RETURN(params_path, FindParams(path));
  }
  Params params;
  if (!params_path.empty()) {
    FERRY_ASSIGN_OR_RETURN(params, ReadParams(params_path));
  }
  Reader reader(std::move(symbol), std::move(needed), std::move(params));
  FERRY_RETURN_IF_ERROR(reader.DeclareInputs(options, params_path));
  return std::move(reader).Translate();
}

}  // namespace ferry::mxnet
