#include "ferry/runtime/cuda/emulator.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "ferry/runtime/cuda/fiber.h"

namespace ferry::runtime::emulator {
namespace {

// The limits of every GPU that CUDA supports.
constexpr int kMaxThreads = 1024, kMaxSharedBytes = 48 << 10;

struct Barrier {
  bool operator==(const Barrier&) const = default;

  const char* file;
  int line;
};

// A fiber runs one thread after another, until one of them has to wait. So a
// kernel without barriers needs a single fiber.
class Scheduler {
 public:
  void RunBlock(const LaunchShape& shape, const std::function<void()>& thread) {
    thread_ = &thread;
    shared_.assign(shape.shared_bytes, static_cast<char>(kPoison));
    ChooseOrder(shape.threads);
    started_ = 0;
    for (size_t i = 0; started_ < order_.size(); ++i) {
      if (i == fibers_.size())
        fibers_.push_back(std::make_unique<Fiber>([this] { RunThreads(); }));
      Resume(*fibers_[i]);
    }
    while (!waiting_.empty()) {
      released_.swap(waiting_);
      waiting_.clear();
      const Barrier first = released_[0].barrier;
      if (released_.size() != order_.size() ||
          !std::ranges::all_of(
              released_, [&](const Waiter& w) { return w.barrier == first; })) {
        Fail(std::string("not all threads of a block reach the barrier at ") +
             first.file + ":" + std::to_string(first.line));
      }
      for (const Waiter& waiter : released_) {
        threadIdx = waiter.thread;
        Resume(*waiter.fiber);
      }
    }
  }

  void Wait(Barrier barrier) {
    waiting_.push_back({running_, threadIdx, barrier});
    running_->Yield();
  }

  kernels::View shared() { return {shared_.data(), std::ssize(shared_)}; }

  void Fail(std::string message) {
    if (!error_) error_ = std::move(message);
  }
  DeviceError TakeError() { return std::exchange(error_, std::nullopt); }

 private:
  struct Waiter {
    Fiber* fiber;
    Index thread;
    Barrier barrier;
  };

  // Ascending, descending and shuffled, in turn.
  void ChooseOrder(int threads) {
    order_.resize(threads);
    std::iota(order_.begin(), order_.end(), 0);
    turn_ = (turn_ + 1) % 3;
    if (turn_ == 1) std::ranges::reverse(order_);
    if (turn_ == 2) std::ranges::shuffle(order_, random_);
  }

  void RunThreads() {
    while (started_ < order_.size()) {
      threadIdx.x = order_[started_++];
      (*thread_)();
    }
  }

  void Resume(Fiber& fiber) {
    running_ = &fiber;
    fiber.Resume();
  }

  const std::function<void()>* thread_ = nullptr;
  std::vector<char> shared_;
  std::vector<unsigned> order_;
  size_t started_ = 0;
  int turn_ = 0;
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed):
                             // repeatable on purpose.
  std::vector<std::unique_ptr<Fiber>> fibers_;
  Fiber* running_ = nullptr;
  std::vector<Waiter> waiting_, released_;
  DeviceError error_;
};

thread_local Scheduler scheduler;

}  // namespace

kernels::View SharedMemory() { return scheduler.shared(); }

void SyncThreads(const char* file, int line) {
  if (removes_barrier == nullptr || !removes_barrier(file, line))
    scheduler.Wait({file, line});
}

void Launch(const LaunchShape& shape, const std::function<void()>& thread) {
  if (shape.blocks < 1 || shape.blocks > INT32_MAX || shape.threads < 1 ||
      shape.threads > kMaxThreads || shape.shared_bytes < 0 ||
      shape.shared_bytes > kMaxSharedBytes) {
    return scheduler.Fail(
        "a kernel was launched with a shape that CUDA refuses");
  }
  gridDim.x = shape.blocks;
  blockDim.x = shape.threads;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
    scheduler.RunBlock(shape, thread);
  if (std::exchange(kernels::overran, false)) scheduler.Fail(kOverrunError);
}

DeviceError TakeError() { return scheduler.TakeError(); }

}  // namespace ferry::runtime::emulator
