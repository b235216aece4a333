#ifndef FERRY_RUNTIME_CPU_THREAD_POOL_H_
#define FERRY_RUNTIME_CPU_THREAD_POOL_H_

#include <cstdint>
#include <functional>
#include <memory>

namespace Eigen {
class ThreadPoolInterface;
}  // namespace Eigen

namespace ferry::runtime {

// Shares loops between the calling thread and the workers of Eigen's pool.
class ThreadPool {
 public:
  // Counts the caller; 0 for as many as the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }

  // Calls `task` once for each number below `count`, and waits for them.
  void For(int64_t count, const std::function<void(int64_t)>& task);
  // Calls `task(begin, end)` on pieces of the range that are worth a thread's
  // while, given that an item takes about `cost` simple instructions.
  void ForRanges(int64_t count, int64_t cost,
                 const std::function<void(int64_t, int64_t)>& task);

 private:
  int size_;
  std::unique_ptr<Eigen::ThreadPoolInterface> workers_;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_THREAD_POOL_H_
