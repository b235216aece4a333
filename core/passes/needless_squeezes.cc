#include "ferry/core/passes/needless_squeezes.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace ferry {
namespace {

constexpr std::string_view kPointwise =
    "abs add ceil clamp clone contiguous cos detach div eq erf exp floor ge "
    "gelu gt le log log1p lt maximum minimum mul ne neg pow reciprocal relu "
    "round rsqrt rsub sigmoid sign silu sin softplus sqrt square sub tanh to";
// Given no axis, these read all elements in order.
constexpr std::string_view kWhole =
    "all any argmax argmin count_nonzero flatten max mean median min nanmean "
    "nansum numel prod ravel std sum var";
// The same after their second argument.
constexpr std::string_view kWholeAfterOne =
    "linalg_vector_norm norm reshape view";

bool IsAnyOf(const Node& node, std::string_view names) {
  std::string_view name = node.op;
  if (!absl::ConsumePrefix(&name, "aten::")) return false;
  const auto all = absl::StrSplit(names, ' ');
  return std::find(all.begin(), all.end(), name.substr(0, name.find('.'))) !=
         all.end();
}

bool IgnoresRank(const Node& node) {
  const size_t given = IsAnyOf(node, kWholeAfterOne) ? 2
                       : IsAnyOf(node, kWhole)       ? 1
                                                     : 0;
  const auto names_no_axis = [](const Arg& arg) {
    return arg.is_none() || arg.kind() == Arg::Kind::kDType ||
           arg == Arg(false);
  };
  return given > 0 && !node.args.empty() &&
         std::all_of(node.args.begin() + std::min(given, node.args.size()),
                     node.args.end(), names_no_axis) &&
         std::ranges::all_of(node.attrs, names_no_axis, &NamedArg::arg);
}

}  // namespace

absl::flat_hash_set<const Node*> NeedlessSqueezes(const Block& graph) {
  absl::flat_hash_set<const Node*> needless;
  // The squeeze whose result a value has the shape of.
  absl::flat_hash_map<const Value*, const Node*> shaped_by;
  const auto squeeze_of = [&](const Value* value) -> const Node* {
    const auto found = shaped_by.find(value);
    return found == shaped_by.end() ? nullptr : found->second;
  };
  Walk(graph, [&](const Node& node) {
    const Node* first = squeeze_of(node.input());
    bool all_alike = first != nullptr;
    node.ForEachOperand([&](const Value* operand) {
      all_alike &= squeeze_of(operand) == first;
    });
    if (all_alike && IsAnyOf(node, kPointwise) && node.outputs.size() == 1) {
      shaped_by[node.output()] = first;
      return;
    }
    bool is_unobserved = first != nullptr && IgnoresRank(node);
    node.ForEachOperand([&](const Value* operand) {
      if (!std::exchange(is_unobserved, false))
        needless.erase(squeeze_of(operand));
    });
    // A recorded type has settled the rank already.
    if (IsAnyOf(node, "squeeze") && node.input() != nullptr &&
        node.outputs.size() == 1 && !node.output()->type.known()) {
      needless.insert(&node);
      shaped_by[node.output()] = &node;
    }
  });
  const auto observe = [&](const Block& block) {
    for (const Value* result : block.results)
      needless.erase(squeeze_of(result));
  };
  observe(graph);
  Walk(graph,
       [&](const Node& node) { std::ranges::for_each(node.regions, observe); });
  return needless;
}

}  // namespace ferry
