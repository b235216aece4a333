#ifndef FERRY_BACKENDS_STAGES_H_
#define FERRY_BACKENDS_STAGES_H_

// What the pipelines of all backends share.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ferry/backends/backend.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/rewrite/pipeline.h"

namespace ferry::backends {

// One source on its way through a pipeline.
struct Conversion {
  const Program& program() const { return result.program; }

  const Program& source;
  const BackendOptions& options;
  // Its graph is empty before `elaborate`, and of primitives before `lower`.
  OnnxProgram result = {.opset = options.opset};
  // The inputs' shapes before lowering simplified them.
  std::vector<Shape> declared_inputs;
  // Conditions that the target needs. They are assumed only at the end, so that
  // the graph stays right in a runtime that does not need them.
  std::vector<Condition> target_needs;
  int64_t folded_bytes = 0;
};

using Stage = rewrite::Pass<Conversion>;
using Stages = std::vector<Stage>;

// For `Elaborate`, with the rules by which a backend answers questions about
// sizes.
ElaborateOptions WithSizeRules(const Conversion& conversion,
                               const SizeRules& rules);

absl::StatusOr<bool> RemoveWrites(Conversion& conversion);
absl::StatusOr<bool> DeclareBounds(Conversion& conversion);

// The list with each of `passes` in its place. One whose place is not in the
// list is left out.
Stages WithPasses(const Stages& stages, std::span<const CustomPass> passes);
Stage AsStage(const CustomPass& pass);

// Runs the stages with the user's passes among them, and without optimizations
// if the options say so. Then warns of the conditions that the result relies
// on.
absl::StatusOr<OnnxProgram> Convert(const Stages& stages, const Program& source,
                                    const BackendOptions& options);

}  // namespace ferry::backends

#endif  // FERRY_BACKENDS_STAGES_H_
