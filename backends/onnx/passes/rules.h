#ifndef FERRY_BACKENDS_ONNX_PASSES_RULES_H_
#define FERRY_BACKENDS_ONNX_PASSES_RULES_H_

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/emitter.h"
#include "ferry/backends/onnx_program.h"
#include "ferry/core/rewrite/rewriter.h"

namespace ferry::onnx_backend {

using rewrite::AnyOp;
using rewrite::Constant;
using rewrite::Match;
using rewrite::OneOf;
using rewrite::Op;
using rewrite::Pattern;
using rewrite::Replacement;

// Replaces what `pattern` matches with what `rewrite` gives. That declines by
// giving null, and whatever it has emitted is then dropped.
struct Rule {
  std::string_view name;
  Pattern pattern;
  std::function<Replacement(Emitter&, const Match&)> rewrite;
};
using Rules = std::vector<Rule>;

// Applies the rules until none matches. Returns whether the graph changed.
absl::StatusOr<bool> ApplyRules(const Rules& rules, OnnxProgram& model);
// The same for several lists, with the rewriter's options.
absl::StatusOr<bool> ApplyRules(std::initializer_list<const Rules*> lists,
                                Emitter& emitter, Block& graph,
                                const rewrite::RewriteOptions& options);

// The one number that fills `value`, if there is one.
std::optional<double> Filling(const Value* value);
// The elements of a constant. Those of a weight that the writer will only widen
// have their stored type. Null for any other value.
const HostTensor* StoredElements(const Value* value);
// A value that this number fills.
Pattern Filled(double number);
// Pow(x, 2) or Mul(x, x).
Pattern Squared(const Pattern& x);
// Empty if they are not known.
Dims ReducedAxes(const Node& reduce);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_RULES_H_
