#include "ferry/runtime/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace ferry::runtime {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(200);
constexpr int64_t kCostOfPiece = 1 << 14;
constexpr int64_t kPiecesPerThread = 4;

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : 1;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  if (threads <= 0) threads = UsableCores();
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::For(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1 || workers_.empty()) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  task_ = &task;
  unfinished_ = count;
  unclaimed_ = count;
  ++round_;
  round_.notify_all();
  TakeTasks();
  while (unfinished_ > 0) std::this_thread::yield();
}

void ThreadPool::ForRanges(int64_t count, int64_t cost,
                           const std::function<void(int64_t, int64_t)>& task) {
  const int64_t least = kCostOfPiece / std::max<int64_t>(cost, 1) + 1;
  const int64_t piece =
      std::max(least, count / (size() * kPiecesPerThread) + 1);
  For((count + piece - 1) / piece,
      [&](int64_t i) { task(i * piece, std::min((i + 1) * piece, count)); });
}

// A worker that comes late claims nothing, so the caller never waits for one
// to wake up.
void ThreadPool::TakeTasks() {
  for (int64_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*task_)(left - 1);
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::Work() {
  for (int seen = round_; !stopping_; seen = round_) {
    TakeTasks();
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (round_ == seen && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    round_.wait(seen);
  }
}

}  // namespace ferry::runtime
