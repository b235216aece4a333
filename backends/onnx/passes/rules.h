#ifndef FERRY_BACKENDS_ONNX_PASSES_RULES_H_
#define FERRY_BACKENDS_ONNX_PASSES_RULES_H_

#include <optional>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// What a rule may use besides its node.
struct RuleContext {
  // Whether nothing else read the value when this sweep of the graph began.
  bool IsOnlyUse(const Value* value) const {
    const auto found = uses.find(value);
    return found != uses.end() && found->second == 1;
  }

  Emitter emitter;  // Its nodes go just before the rule's.
  absl::flat_hash_map<const Value*, int> uses;
};

// Gives a simpler value for the one output of a node, or else null. The node's
// operands are already simplified.
struct Rule {
  std::string_view op;
  Value* (*apply)(RuleContext&, const Node&);
};

// The one number that fills `value`, if there is one.
std::optional<double> Filling(const Value* value);
// The x of Pow(x, 2) or Mul(x, x), or else null.
Value* Squared(const Value* value);
// Empty if they are not known.
Dims ReducedAxes(const Node& reduce);

// Each is defined in the file of its name.
std::span<const Rule> AlgebraRules();
std::span<const Rule> FusionRules();
std::span<const Rule> IndexingRules();
std::span<const Rule> LayoutRules();
std::span<const Rule> ReductionRules();
std::span<const Rule> TransformerRules();

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_RULES_H_
