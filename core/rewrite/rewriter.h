#ifndef FERRY_CORE_REWRITE_REWRITER_H_
#define FERRY_CORE_REWRITE_REWRITER_H_

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/rewrite/match.h"

namespace ferry::rewrite {

// What a rule puts in place of its roots: one value for each of their outputs,
// in order. An empty replacement, or one with a null value, declines the match.
struct Replacement {
  // NOLINTBEGIN(google-explicit-constructor): a rule returns its values bare.
  Replacement() = default;
  Replacement(Value* value) : values{value} {}
  Replacement(std::vector<Value*> each) : values(std::move(each)) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<Value*> values;
};

struct Rule {
  std::string_view name;
  const Pattern* pattern;
  // Appends new nodes to `fresh`, and changes nothing else. They go just before
  // the first root, so they cannot read its outputs. If the rule declines, they
  // are dropped.
  std::function<Replacement(const Match&, Block& fresh)> rewrite;
};

// What the rewriter must know about the operators of a dialect.
struct Dialect {
  // The node must stay although nothing reads it.
  bool (*has_effect)(const Node&);
  // Two such nodes with equal arguments give equal results.
  bool (*is_pure)(const Node&);
  // The type of the node's output is one of its arguments, in effect.
  bool (*is_shaped_by_type)(const Node&);
  // Nothing that was computed before this node may be reused after it.
  bool (*is_barrier)(const Node&);
};

struct RewriteOptions {
  bool merge_duplicates = false;
  // Visits each node once, and tries on what a rule makes only the rules after
  // it. A rule may then wrap the very operator that it matches. Otherwise, all
  // rules are applied until none matches.
  bool once = false;
  // A rule is undone if it makes a node for which this is true.
  std::function<bool(Node&, Match&)> forbids;
};

// Applies the rules in execution order, so that each meets operands that are
// already rewritten, and removes what that leaves unused. Returns whether the
// graph changed. It is an error if a rule never ends, or gives values of other
// types.
absl::StatusOr<bool> Rewrite(Block& graph, const Dialect& dialect,
                             std::span<const Rule> rules,
                             const RewriteOptions& options = {});

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_REWRITER_H_
