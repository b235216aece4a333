#ifndef FERRY_RUNTIME_DEVICE_MEMORY_POOL_H_
#define FERRY_RUNTIME_DEVICE_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "ferry/core/tensor/bytes.h"

namespace ferry::runtime {

int64_t HostMemoryBytes();

// Keeps freed blocks for reuse, because fresh pages cost more to fault in than
// most kernels take, and enforces the memory limit. Blocks may outlive the
// device that owns the pool, and may be freed on any thread.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  struct Source {
    char* (*allocate)(size_t size);  // Null on failure.
    void (*free)(char* block);
  };

  // A limit of 0 stands for three quarters of the machine's memory.
  static std::shared_ptr<MemoryPool> OnHost(int64_t limit);

  MemoryPool(Source source, size_t limit) : source_(source), limit_(limit) {}
  ~MemoryPool() { Trim(); }

  std::optional<Bytes> Allocate(size_t size);

 private:
  void Trim();
  void Recycle(char* block, size_t capacity);

  const Source source_;
  const size_t limit_;
  std::mutex mutex_;
  std::multimap<size_t, char*> idle_;  // By capacity, the warmest first.
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_DEVICE_MEMORY_POOL_H_
