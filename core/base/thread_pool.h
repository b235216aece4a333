#ifndef FERRY_CORE_BASE_THREAD_POOL_H_
#define FERRY_CORE_BASE_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace Eigen {
class ThreadPoolInterface;
}  // namespace Eigen

namespace ferry {

// Shares loops between the calling thread and the workers of Eigen's pool.
// Several threads may call it at once, and so may its own tasks.
class ThreadPool {
 public:
  // While one lives, another computation runs beside the caller's. All pools
  // then use only their share of their threads, since two loops on half of the
  // cores each waste less time than two that compete for all.
  class SideBySide {
   public:
    SideBySide();
    SideBySide(const SideBySide&) = delete;
    SideBySide& operator=(const SideBySide&) = delete;
    ~SideBySide();
  };

  // Counts the caller; 0 for as many as the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }
  // How many threads a loop would get now.
  int available() const;

  // Calls `task` once for each number below `count`, and waits for them.
  void For(int64_t count, const std::function<void(int64_t)>& task);

  // Calls `task(begin, end)` on pieces of the range that are worth a thread's
  // while, given that an item takes about `cost` simple instructions.
  void ForRanges(int64_t count, int64_t cost, const auto& task) {
    const int64_t piece = PieceSize(count, cost);
    if (count <= piece) {
      if (count > 0) task(int64_t{0}, count);
      return;
    }
    For((count + piece - 1) / piece, [&](int64_t i) {
      task(i * piece, count - i * piece < piece ? count : (i + 1) * piece);
    });
  }

 private:
  int64_t PieceSize(int64_t count, int64_t cost) const;
  void AwaitLoopAfter(uint64_t loop) const;

  int size_;
  std::atomic<uint64_t> loops_ = 0;  // How many have been scheduled.
  std::unique_ptr<Eigen::ThreadPoolInterface> workers_;
};

}  // namespace ferry

#endif  // FERRY_CORE_BASE_THREAD_POOL_H_
