#ifndef FERRY_RUNTIME_SESSION_H_
#define FERRY_RUNTIME_SESSION_H_

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/value_info.h"
#include "ferry/runtime/options.h"

namespace ferry::runtime {

class Engine;

// An ONNX model, ready to run on one device. Its files must not change while
// the session lives. Runs from several threads take turns.
class Session {
 public:
  // A device that cannot be used is an error (kUnavailable): no other one
  // stands in for it. An operator that it lacks is kUnimplemented, here or
  // from `Run`.
  static absl::StatusOr<std::unique_ptr<Session>> Open(
      const std::string& path, const SessionOptions& options = {});
  ~Session();

  // Without the inputs that an initializer supplies.
  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  const std::vector<ValueInfo>& outputs() const { return outputs_; }
  // What really runs the model: "cpu (avx2, 2 threads)", "onnxruntime 1.24.2".
  std::string device() const;

  // Takes one tensor for each of `inputs()`, and gives one for each output.
  absl::StatusOr<std::vector<HostTensor>> Run(
      std::span<const HostTensor> inputs, const RunOptions& options = {});
  // The same for models that take or give sequences and optionals.
  absl::StatusOr<std::vector<HostValue>> RunValues(
      std::span<const HostValue> inputs, const RunOptions& options = {});

  // The time of each kind of operator, the longest first, as a mean of `runs`
  // runs. Measuring slows the runs, most of all on a GPU.
  absl::StatusOr<std::vector<OperatorTime>> Profile(
      std::span<const HostValue> inputs, int runs);

 private:
  Session();

  absl::Status CheckInputs(std::span<const HostValue> inputs) const;

  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::unique_ptr<Engine> engine_;
  std::mutex running_;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_SESSION_H_
