#ifndef FERRY_RUNTIME_ENGINE_H_
#define FERRY_RUNTIME_ENGINE_H_

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/value_info.h"
#include "ferry/runtime/options.h"

namespace ferry::runtime {

// Sums over some runs.
struct OperatorTotals {
  void Add(std::string_view op_type, double nodes, double seconds) {
    OperatorTime& total = by_type[std::string(op_type)];
    total.nodes += nodes;
    total.seconds += seconds;
  }

  int runs = 0;
  std::map<std::string, OperatorTime> by_type;
};

// What runs a model behind a `Session`, which has already checked the inputs
// against the model's declarations and allows one run at a time.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string description() const = 0;
  // `report` takes the place of the one in `options`.
  virtual absl::StatusOr<std::vector<HostValue>> Run(
      std::span<const HostValue> inputs, const RunOptions& options,
      RunReport& report) = 0;
  // Without what only the first runs do. It may cover fewer runs than asked.
  virtual absl::StatusOr<OperatorTotals> Profile(
      std::span<const HostValue> inputs, int runs) = 0;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_ENGINE_H_
