#ifndef FERRY_RUNTIME_ENGINE_H_
#define FERRY_RUNTIME_ENGINE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/value_info.h"
#include "ferry/runtime/options.h"

namespace ferry::runtime {

// What runs a model behind a `Session`, which has already checked the inputs
// against the model's declarations and allows one run at a time.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string description() const = 0;
  virtual absl::StatusOr<std::vector<HostValue>> Run(
      std::span<const HostValue> inputs, const Observer& observer,
      RunReport& report) = 0;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_ENGINE_H_
