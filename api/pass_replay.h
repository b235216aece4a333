#ifndef FERRY_API_PASS_REPLAY_H_
#define FERRY_API_PASS_REPLAY_H_

// Finds the pass that made an export differ from its source.

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ferry/backends/onnx_program.h"
#include "ferry/core/rewrite/pass_dump.h"
#include "ferry/core/rewrite/pipeline.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

// Records the passes of a conversion, and dumps the graph after each if asked
// to.
class PassLog : public rewrite::PassObserver {
 public:
  bool Skips(const rewrite::PassInfo& pass) override {
    return skipped.contains(pass.name);
  }
  absl::Status After(const rewrite::PassInfo& pass, bool changed,
                     const Program& program) override;

  std::set<std::string> skipped;
  std::optional<rewrite::PassDump> dump;
  // Of the backend that was tried last.
  std::vector<rewrite::PassInfo> ran;
  std::set<std::string> changed_something;
};

// How to do an export again.
struct Replay {
  std::function<absl::StatusOr<OnnxProgram>(PassLog&)> convert;
  // Writes a model, and compares that file with a program.
  std::function<absl::StatusOr<Verification>(const OnnxProgram&,
                                             const Program&)>
      verify;
  // Set if a runtime is used whose defects the workarounds are for.
  bool needs_workarounds = false;
};

// Bisects the passes that can be left out. `log` is of the export that differs.
// See `Verification::passes_at_fault`.
std::vector<std::string> FindPassesAtFault(const Program& source,
                                           const PassLog& log,
                                           const Replay& replay);

}  // namespace ferry

#endif  // FERRY_API_PASS_REPLAY_H_
