#ifndef FERRY_CORE_REWRITE_PIPELINE_H_
#define FERRY_CORE_REWRITE_PIPELINE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/program.h"

namespace ferry::rewrite {

// What becomes of the result if a pass is left out.
enum class PassKind : uint8_t {
  kRequired,      // There is none.
  kOptimization,  // It is larger or slower.
  kWorkaround,    // It is right, but some runtime gets it wrong.
  kOptional,      // It lacks what the user or the target asked for.
};

struct PassInfo {
  std::string name;
  PassKind kind = PassKind::kRequired;
};

// One step of a pipeline, in any dialect. `State` is what the steps hand on,
// and has the graph as `program()`.
template <typename State>
struct Pass {
  PassInfo info;
  // Returns whether it changed anything.
  std::function<absl::StatusOr<bool>(State&)> run;
};

// Watches a pipeline, and may leave passes out.
class PassObserver {
 public:
  virtual ~PassObserver() = default;

  virtual bool Skips(const PassInfo& pass) = 0;
  // An error ends the pipeline.
  virtual absl::Status After(const PassInfo& pass, bool changed,
                             const Program& program) = 0;
};

// Runs the graph's verifier, and blames the pass for what it finds.
absl::Status VerifyAfter(const PassInfo& pass, const Program& program);
// Whether that follows every pass, as it does if FERRY_VERIFY_PASSES is set.
bool VerifiesEachPass();

// `observer` may be null.
template <typename State>
absl::Status RunPasses(const std::vector<Pass<State>>& passes, State& state,
                       PassObserver* observer) {
  for (const auto& [info, run] : passes) {
    if (observer != nullptr && observer->Skips(info)) continue;
    FERRY_ASSIGN_OR_RETURN(const bool changed, run(state));
    if (VerifiesEachPass())
      FERRY_RETURN_IF_ERROR(VerifyAfter(info, state.program()));
    if (observer != nullptr)
      FERRY_RETURN_IF_ERROR(observer->After(info, changed, state.program()));
  }
  return absl::OkStatus();
}

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_PIPELINE_H_
