#include "ferry/runtime/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "Eigen/ThreadPool"

namespace ferry::runtime {
namespace {

constexpr int64_t kCostOfPiece = 1 << 14;
constexpr int64_t kPiecesPerThread = 4;

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : 1;
}

}  // namespace

ThreadPool::ThreadPool(int threads)
    : size_(threads > 0 ? threads : UsableCores()) {
  if (size_ > 1) workers_ = std::make_unique<Eigen::ThreadPool>(size_ - 1);
}

ThreadPool::~ThreadPool() = default;

// Eigen's own parallel loop leaves the caller idle, and waits for every worker
// to wake. Here, one that comes late finds nothing to claim.
void ThreadPool::For(int64_t count, const std::function<void(int64_t)>& task) {
  if (count <= 1 || size_ == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  struct Counts {
    std::atomic<int64_t> claimed = 0, finished = 0;
  };
  const auto counts = std::make_shared<Counts>();
  const auto work = [counts, count, &task] {
    for (int64_t i = counts->claimed++; i < count; i = counts->claimed++) {
      task(i);
      ++counts->finished;
    }
  };
  for (int64_t i = 1; i < std::min<int64_t>(count, size_); ++i)
    workers_->Schedule(work);
  work();
  while (counts->finished < count) std::this_thread::yield();
}

void ThreadPool::ForRanges(int64_t count, int64_t cost,
                           const std::function<void(int64_t, int64_t)>& task) {
  const int64_t least = kCostOfPiece / std::max<int64_t>(cost, 1) + 1;
  const int64_t piece =
      std::max(least, count / (size() * kPiecesPerThread) + 1);
  For((count + piece - 1) / piece,
      [&](int64_t i) { task(i * piece, std::min((i + 1) * piece, count)); });
}

}  // namespace ferry::runtime
