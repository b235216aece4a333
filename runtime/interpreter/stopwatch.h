#ifndef FERRY_RUNTIME_INTERPRETER_STOPWATCH_H_
#define FERRY_RUNTIME_INTERPRETER_STOPWATCH_H_

#include <chrono>
#include <string_view>
#include <vector>

#include "ferry/runtime/device/device.h"
#include "ferry/runtime/engine.h"

namespace ferry::runtime {

// Times steps, each without the steps that run inside it.
class Stopwatch {
 public:
  // The arguments must outlive this.
  Stopwatch(Device& device, OperatorTotals& totals)
      : device_(device), totals_(totals) {}

  void Start() { running_.push_back({Now()}); }
  void Stop(std::string_view op_type) {
    const auto [start, inside] = running_.back();
    running_.pop_back();
    const Seconds length = Now() - start;
    if (!running_.empty()) running_.back().inside += length;
    totals_.Add(op_type, 1, (length - inside).count());
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  struct Timer {
    Clock::time_point start;
    Seconds inside = {};
  };

  // A GPU's error sticks, so the run's next transfer reports it.
  Clock::time_point Now() {
    device_.Wait();
    return Clock::now();
  }

  Device& device_;
  OperatorTotals& totals_;
  std::vector<Timer> running_;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_STOPWATCH_H_
