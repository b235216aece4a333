#include "ferry/runtime/device/memory_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace ferry::runtime {
namespace {

constexpr size_t kAlignment = 64;
// Idle blocks may hold this much, or as much as was ever in use.
constexpr size_t kIdleAllowance = 64 << 20;
constexpr size_t kHugePage = 2 << 20;

// Huge pages take far fewer faults to fill, and fewer lookups to read.
char* AllocateOnHost(size_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, size < kHugePage ? kAlignment : kHugePage, size) !=
      0)
    return nullptr;
  if (size >= kHugePage) madvise(block, size - size % kHugePage, MADV_HUGEPAGE);
  return static_cast<char*>(block);
}

}  // namespace

int64_t HostMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * getpagesize(); }

std::shared_ptr<MemoryPool> MemoryPool::OnHost(int64_t limit) {
  const Source heap = {AllocateOnHost, [](char* block) { std::free(block); }};
  return std::make_shared<MemoryPool>(
      heap, limit > 0 ? limit : HostMemoryBytes() / 4 * 3);
}

std::optional<Bytes> MemoryPool::Allocate(size_t size) {
  if (size == 0) return Bytes();
  size_t capacity = (size + kAlignment - 1) / kAlignment * kAlignment;
  const std::lock_guard lock(mutex_);
  const size_t room = limit_ - used_bytes_;
  if (capacity > room) return std::nullopt;
  char* block = nullptr;
  const auto fit = idle_.lower_bound(capacity);
  if (fit != idle_.end() &&
      fit->first <= std::min(capacity + capacity / 4, room)) {
    capacity = fit->first;
    block = fit->second;
    idle_bytes_ -= capacity;
    idle_.erase(fit);
  } else {
    if (idle_bytes_ >
        std::min(std::max(kIdleAllowance, peak_bytes_), room - capacity))
      Trim();
    block = source_.allocate(capacity);
    if (block == nullptr) {
      Trim();
      block = source_.allocate(capacity);
    }
    if (block == nullptr) return std::nullopt;
  }
  used_bytes_ += capacity;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  const auto recycle = [pool = shared_from_this(), capacity](char* freed) {
    pool->Recycle(freed, capacity);
  };
  return Bytes::Share({block, recycle}, size);
}

void MemoryPool::Trim() {
  for (const auto& [capacity, block] : idle_) source_.free(block);
  idle_.clear();
  idle_bytes_ = 0;
}

void MemoryPool::Recycle(char* block, size_t capacity) {
  const std::lock_guard lock(mutex_);
  idle_.emplace_hint(idle_.lower_bound(capacity), capacity, block);
  idle_bytes_ += capacity;
  used_bytes_ -= capacity;
}

}  // namespace ferry::runtime
