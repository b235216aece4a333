#ifndef FERRY_RUNTIME_VERIFY_EXPORT_RUN_H_
#define FERRY_RUNTIME_VERIFY_EXPORT_RUN_H_

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/base/thread_pool.h"
#include "ferry/runtime/options.h"
#include "ferry/runtime/verify/inputs.h"
#include "ferry/runtime/verify/thresholds.h"
#include "ferry/runtime/verify/ties.h"

namespace ferry::verify {

// What one run of the export has shown.
struct ExportRun {
  absl::StatusOr<std::vector<HostTensor>> outputs =
      absl::CancelledError("it has not run");
  runtime::RunReport report;
  Thresholds::ExportSides sides;
  bool watches_ties = false;
  TieChoices choices;
  double loop_work = 0;
};

// A run of the export beside that of the source. The source may yet reject the
// inputs, so the run changes nothing but its own `ExportRun`.
class EarlyRun {
 public:
  // Should end soon once its second argument is set.
  using Runner = std::function<void(ExportRun&, const std::atomic<bool>&)>;

  EarlyRun(Inputs inputs, ExportRun start, Runner runner);
  EarlyRun(const EarlyRun&) = delete;
  EarlyRun& operator=(const EarlyRun&) = delete;
  // Abandons a run that nobody has waited for.
  ~EarlyRun();

  // Whether it runs on these very tensors.
  bool IsFor(const Inputs& inputs, bool watches_ties) const;
  ExportRun Wait() &&;

 private:
  // The side that takes longer then gets all cores.
  void EndSharing();

  const Inputs inputs_;
  const bool watches_ties_;
  ExportRun run_;
  std::optional<ThreadPool::SideBySide> sharing_;
  std::once_flag sharing_ended_;
  std::atomic<bool> is_abandoned_ = false;
  std::jthread thread_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_EXPORT_RUN_H_
