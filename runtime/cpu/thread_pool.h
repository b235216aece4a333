#ifndef FERRY_RUNTIME_CPU_THREAD_POOL_H_
#define FERRY_RUNTIME_CPU_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace ferry::runtime {

// Shares loops between the calling thread and some workers. Kernels follow each
// other within microseconds, so a worker spins briefly before it sleeps.
class ThreadPool {
 public:
  // Counts the caller; 0 for as many as the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `task` once for each number below `count`, and waits for them.
  void For(int64_t count, const std::function<void(int64_t)>& task);
  // Calls `task(begin, end)` on pieces of the range that are worth a thread's
  // while, given that an item takes about `cost` simple instructions.
  void ForRanges(int64_t count, int64_t cost,
                 const std::function<void(int64_t, int64_t)>& task);

 private:
  void Work();
  void TakeTasks();

  std::vector<std::thread> workers_;
  const std::function<void(int64_t)>* task_ = nullptr;
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> round_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_THREAD_POOL_H_
