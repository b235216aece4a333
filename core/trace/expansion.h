#ifndef FERRY_CORE_TRACE_EXPANSION_H_
#define FERRY_CORE_TRACE_EXPANSION_H_

// Runs a user's rule for an operator. Private.

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/trace/custom_operator.h"

namespace ferry::trace {

// Appends what `rule` does through the builder, or fails that. `definition` is
// what OperatorCall::builtin runs; if it is null, that is the operator table.
std::vector<Arg> Expand(const OperatorRule& rule,
                        const OperatorRule& definition, ops::Builder& builder,
                        const Node& node, std::span<const Arg> args,
                        std::span<const NamedArg> keywords);

// Runs `rule` on real values, and gives a list.
absl::StatusOr<Arg> Compute(const OperatorRule& rule, const Node& node,
                            std::span<const Arg> args,
                            std::span<const NamedArg> keywords);

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_EXPANSION_H_
