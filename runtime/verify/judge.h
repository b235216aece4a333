#ifndef FERRY_RUNTIME_VERIFY_JUDGE_H_
#define FERRY_RUNTIME_VERIFY_JUDGE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/inputs.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Runs the export on each device, and records how it compares with the source.
class Judge {
 public:
  // The arguments must outlive the judge.
  Judge(const Pairing& pairing, const VerifyOptions& options,
        Verification& verification);

  absl::Status OpenDevices();
  void Announce(const std::string& label) const;
  void Try(const std::string& label, const Inputs& inputs,
           const eval::Evaluation& expected);
  // For inputs on which the source gave no result.
  void Skip(const std::string& label, const std::string& why);

 private:
  struct Device {
    runtime::SessionOptions options;
    std::unique_ptr<runtime::Session> session;
    absl::Status refusal;  // Why there is no session.
    std::string name;
  };

  Trial Run(const Device& device, const Inputs& inputs,
            const eval::Evaluation& expected);
  // Returns whether some node differs on equal operands.
  bool FindFault(const Device& device, const Inputs& inputs);
  Tolerance ToleranceFor(const eval::Fidelity& fidelity);
  void Note(std::string note);

  const Pairing& pairing_;
  const VerifyOptions& options_;
  Verification& verification_;
  std::vector<Device> devices_;
  bool narrows_doubles_ = false;
  bool profiled_difference_ = false;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_JUDGE_H_
