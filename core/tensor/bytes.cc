#include "ferry/core/tensor/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace ferry {

static_assert(std::endian::native == std::endian::little,
              "Model files are little-endian, and Ferry reads them in place.");

Bytes Bytes::Uninitialized(size_t size) {
  Bytes bytes;
  bytes.data_ = {new char[size], std::default_delete<char[]>()};
  bytes.size_ = size;
  return bytes;
}

Bytes Bytes::CopyOf(std::string_view data) {
  Bytes bytes = Uninitialized(data.size());
  std::ranges::copy(data, bytes.mutable_data());
  return bytes;
}

Bytes Bytes::AdoptMapping(void* start, size_t size) {
  Bytes bytes;
  bytes.data_ = {static_cast<char*>(start),
                 [size](char* mapping) { munmap(mapping, size); }};
  bytes.size_ = size;
  bytes.mapped_ = true;
  return bytes;
}

Bytes Bytes::Share(std::shared_ptr<char> data, size_t size) {
  Bytes bytes;
  bytes.data_ = std::move(data);
  bytes.size_ = size;
  return bytes;
}

Bytes Bytes::ReadOnly() const {
  Bytes bytes = *this;
  bytes.read_only_ = true;
  return bytes;
}

Bytes Bytes::Slice(size_t offset, size_t size) const {
  Bytes slice = *this;
  slice.data_ = {data_, data_.get() + offset};
  slice.size_ = size;
  return slice;
}

void Bytes::Evict() const {
  if (!mapped_ || size_ == 0) return;
  const size_t skew = reinterpret_cast<uintptr_t>(data()) % getpagesize();
  madvise(data_.get() - skew, size_ + skew, MADV_DONTNEED);
}

}  // namespace ferry
