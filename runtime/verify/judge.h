#ifndef FERRY_RUNTIME_VERIFY_JUDGE_H_
#define FERRY_RUNTIME_VERIFY_JUDGE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/export_run.h"
#include "ferry/runtime/verify/fused_noise.h"
#include "ferry/runtime/verify/inputs.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/recording.h"
#include "ferry/runtime/verify/thresholds.h"
#include "ferry/runtime/verify/ties.h"
#include "ferry/runtime/verify/uncertainty.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Runs the export on each device, and records how it compares with the source.
class Judge {
 public:
  enum class Purpose : uint8_t {
    kExample,  // Is also compared with the expected outputs.
    kUsual,
    // Is not recorded if the source turns out too uncertain on these inputs.
    kTentative,
    // At a size that the file has not declared, where it may fail to run.
    kUndeclared,
  };
  struct Result {
    int reruns = 0;              // Of the source.
    bool too_uncertain = false;  // And no output differs.
    double loop_work = 0;  // In the export. If infinite, nothing is recorded.
  };

  // The arguments must outlive the judge.
  Judge(const Pairing& pairing, const VerifyOptions& options,
        Thresholds& thresholds, Verification& verification);

  absl::Status OpenDevices();
  // For each primitive of the source, before the trial that it runs in.
  void SeePrimitive(const Node& primitive, const eval::Invocation& call);
  void Announce(const std::string& label) const;
  // Starts the export on inputs that the source is about to run on. `Try` takes
  // the result, if the next one has these inputs and this `max_work`.
  void StartEarly(const Inputs& inputs, double max_work);
  // For inputs that turn out not to be tried.
  void AbandonEarlyRun() { early_.reset(); }
  Result Try(const std::string& label, const Inputs& inputs,
             const eval::Evaluation& source, Purpose purpose, double max_work);
  // For inputs on which the source gave no result.
  void Skip(const std::string& label, const std::string& why);
  // For a difference that no input has shown.
  void Reject(const std::string& label, const Divergence& divergence);
  void Note(std::string note);
  // After the last trial.
  void Finish();

  // An error once a run has shown the file to be damaged.
  const absl::Status& damage() const { return damage_; }

 private:
  struct Device {
    runtime::SessionOptions options;
    std::unique_ptr<runtime::Session> session;
    absl::Status refusal;  // Why there is no session.
    std::string name;
    // Trials that passed on one of Ferry's devices, and that the noise of fused
    // kernels swamped on this one. Made-up inputs, such as a random cache, can
    // do that. They count as not checked unless more trials have passed.
    std::vector<Trial> too_noisy;
    int passed = 0;
  };
  // What one set of inputs has shown of the source.
  struct Evidence {
    const eval::Evaluation& source;
    Uncertainty own;       // In its own types.
    Uncertainty narrowed;  // If it computed in `narrowed_to_`.
    // For the outputs of a run that could not be watched.
    FusedNoise* noise = nullptr;
    bool too_uncertain = false;
  };

  ExportRun NewRun() const;
  // Stops once the work of its loops exceeds `max_work`, or when it is told to.
  // Several threads may be in here and in the source.
  void Run(const Device& device, const std::vector<HostTensor>& fed,
           double max_work, const std::atomic<bool>& stop,
           ExportRun& run) const;
  // Runs the export, unless it has already, and takes note of what it showed.
  ExportRun RunAndRecord(const Device& device, const Inputs& inputs,
                         double max_work);
  Trial Failed(const Device& device, const absl::Status& status);
  // Runs the source again, under the export's choices, if it has ties and the
  // two do not agree already. Adds its runs to `reruns`.
  Trial CheckAcrossTies(const Inputs& inputs, const TieChoices& choices,
                        std::span<const HostTensor> actual, Evidence& evidence,
                        int& reruns);
  bool AgreesPlainly(const eval::Evaluation& source,
                     std::span<const HostTensor> actual) const;
  Trial CheckAll(std::span<const HostTensor> expected,
                 std::span<const HostTensor> actual, Evidence& evidence);
  OutputCheck Check(size_t output, const HostTensor& expected,
                    const HostTensor& actual, Evidence& evidence);
  void Record(Trial trial, const std::string& label, const Device& device,
              const Inputs& inputs);
  void FindFault(const Recording& recording, const Inputs& inputs,
                 const eval::KernelHook& hook);
  // For values that are computed from floats no more precise than `coarsest`.
  Tolerance ToleranceFor(DType coarsest) const;
  // How near to a tie the source may take the export's side. The user's
  // tolerance has no say in it, as that is one for outputs.
  double TieTolerance() const { return Tolerance::For(coarsest_).relative; }

  const Pairing& pairing_;
  const VerifyOptions& options_;
  Thresholds& thresholds_;
  Verification& verification_;
  std::vector<Device> devices_;
  // A less precise type that the file computes in, and the outputs that pass
  // through it.
  DType narrowed_to_ = DType::kUnknown;
  std::vector<bool> narrowed_;
  const Definitions definitions_;
  bool has_ties_ = false;    // Whether the source has quantized a tensor.
  DType coarsest_;           // Of the floats that it has computed.
  bool is_fusable_ = false;  // See `FusedNoise::Affects`.
  bool evicts_weights_ = false;
  bool may_start_early_ = false;
  bool has_run_ = false;
  absl::Status damage_;
  // Last, as it reads the members above until it is destroyed.
  std::optional<EarlyRun> early_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_JUDGE_H_
