#include "ferry/core/base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "Eigen/ThreadPool"

namespace ferry {
namespace {

constexpr int64_t kCostOfPiece = 1 << 14;
constexpr int64_t kPiecesPerThread = 4;
// Waking a worker takes longer than many loops do, and a model's next loop
// mostly comes within this time.
constexpr std::chrono::microseconds kStayAwake(200);

std::atomic<int> computations = 1;

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : 1;
}

}  // namespace

ThreadPool::SideBySide::SideBySide() { ++computations; }
ThreadPool::SideBySide::~SideBySide() { --computations; }

ThreadPool::ThreadPool(int threads)
    : size_(threads > 0 ? threads : UsableCores()) {
  if (size_ > 1) workers_ = std::make_unique<Eigen::ThreadPool>(size_ - 1);
}

ThreadPool::~ThreadPool() { ++loops_; }

int ThreadPool::available() const { return std::max(size_ / computations, 1); }

void ThreadPool::AwaitLoopAfter(uint64_t loop) const {
  const auto end = std::chrono::steady_clock::now() + kStayAwake;
  while (loops_ <= loop && std::chrono::steady_clock::now() < end)
    std::this_thread::yield();
}

// Eigen's own parallel loop leaves the caller idle, and waits for every worker
// to wake. Here, one that comes late finds nothing to claim.
void ThreadPool::For(int64_t count, const std::function<void(int64_t)>& task) {
  const int64_t threads = std::min<int64_t>(count, available());
  if (threads <= 1) {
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
  const uint64_t loop = loops_ + 1;
  for (int64_t i = 1; i < threads; ++i) {
    workers_->Schedule([this, work, loop] {
      work();
      AwaitLoopAfter(loop);
    });
  }
  ++loops_;
  work();
  while (counts->finished < count) std::this_thread::yield();
}

int64_t ThreadPool::PieceSize(int64_t count, int64_t cost) const {
  const int64_t least = kCostOfPiece / std::max<int64_t>(cost, 1) + 1;
  if (count <= least || available() == 1) return count;
  const int64_t pieces = std::min(count / least, size_ * kPiecesPerThread);
  const int64_t even = pieces > size_ ? pieces - pieces % size_ : pieces;
  return (count + even - 1) / even;
}

}  // namespace ferry
