#ifndef FERRY_CORE_PASSES_ELABORATE_H_
#define FERRY_CORE_PASSES_ELABORATE_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

namespace ops {
class Builder;
}  // namespace ops

// Builds some operators in place of the table.
class OperatorOverrides {
 public:
  virtual ~OperatorOverrides() = default;

  virtual bool Handles(const Node& node) const = 0;
  // Gives one result for each output of the node, or fails the builder.
  virtual std::vector<Arg> Build(ops::Builder& builder, const Node& node,
                                 std::span<const Arg> args,
                                 std::span<const NamedArg> keywords) const = 0;
};

struct ElaborateOptions {
  SizeRules rules;
  const OperatorOverrides* overrides = nullptr;
  // The calls of these modules are marked as module_boundaries.h describes.
  std::vector<std::string> keep_modules;
  // The shape of a tensor, or the value of an integer, in a run on the example.
  std::map<const Value*, Dims> seen_sizes;
};

// Rewrites a source program in primitives, with a type on every value and sizes
// as expressions. Views and writes stay. Types that the source records are only
// compared with the inferred ones. builder_status.h lists the errors.
absl::StatusOr<Program> Elaborate(const Program& source,
                                  const ElaborateOptions& options = {});

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_ELABORATE_H_
