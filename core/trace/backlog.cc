#include "ferry/core/trace/backlog.h"

#include <algorithm>
#include <optional>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry::trace {
namespace {

bool IsSmallCall(const eval::Invocation& call) {
  constexpr int64_t kSmallElements = 1024;
  bool small = CountElements(call.shape) <= kSmallElements;
  for (const Arg& arg : call.args) {
    arg.ForEachLeaf([&](const Arg& leaf) {
      small &=
          leaf.tensor() == nullptr || leaf.tensor()->numel() <= kSmallElements;
    });
  }
  return small;
}

bool CopiesNothing(const Node& primitive, const eval::Invocation& call) {
  if (primitive.Is("ferry::view")) return call.tensor().CanViewAs(call.shape);
  if (primitive.Is("ferry::contiguous") && call.text("format") == "contiguous")
    return call.tensor().is_dense();
  return ops::IsView(primitive);
}

}  // namespace

Arg SkipKernel(const Node& primitive, eval::Invocation& call,
               Arg (*kernel)(const eval::Invocation&)) {
  if (primitive.Is("ferry::write")) return {};
  if (CopiesNothing(primitive, call) || IsSmallCall(call)) return kernel(call);
  if (primitive.Is("ferry::take")) {
    const int64_t rows = call.tensor().shape()[call.integer("axis")];
    for (const int64_t index : call.tensor("index").ToInts())
      call.Position(index, rows);
  }
  std::vector<Arg> results;
  for (const auto& output : primitive.outputs) {
    const std::optional<Dims> shape = StaticDims(output->shape());
    if (!shape) return kernel(call);
    results.emplace_back(Placeholder(output->dtype(), *shape));
  }
  return results.size() == 1 ? results[0] : Arg(results);
}

void Backlog::AddOperand(const TracedValue& traced) {
  examples_[traced.symbol.value()] = traced.example;
}

void Backlog::AddCall(const Node& node, uint64_t seed,
                      const TracedValues& results) {
  calls_.push_back({&node, seed, {results.begin(), results.end()}});
}

bool Backlog::HasLiveResults() const {
  return std::ranges::any_of(calls_, [](const SkippedCall& call) {
    return !std::ranges::all_of(call.results,
                                &std::weak_ptr<TracedValue>::expired);
  });
}

absl::Status Backlog::Run() && {
  absl::flat_hash_map<const Value*, const Node*> last_reader;
  for (const SkippedCall& call : calls_)
    call.node->ForEachOperand(
        [&](const Value* x) { last_reader[x] = call.node; });
  const auto example_of = [&](const Arg& leaf) {
    return leaf.value() != nullptr ? examples_[leaf.value()] : leaf;
  };
  for (const auto& [node, seed, results] : calls_) {
    std::vector<Arg> args = node->args;
    std::vector<NamedArg> keywords = node->attrs;
    for (Arg& arg : args) arg = arg.MapLeaves(example_of);
    for (auto& [name, arg] : keywords) arg = arg.MapLeaves(example_of);
    eval::Effects effects = {.seed = seed};
    FERRY_ASSIGN_OR_RETURN(
        const Arg result,
        eval::Apply(node->op, args, keywords, effects, node->location));
    for (size_t i = 0; i < results.size(); ++i) {
      const Arg& example = result.is_list() ? result.items()[i] : result;
      if (last_reader.contains(node->output(i)))
        examples_[node->output(i)] = example;
      if (const TracedPtr live = results[i].lock()) live->example = example;
    }
    node->ForEachOperand([&](const Value* x) {
      if (last_reader[x] == node) examples_.erase(x);
    });
  }
  return absl::OkStatus();
}

}  // namespace ferry::trace
