#ifndef FERRY_CORE_TENSOR_BYTES_H_
#define FERRY_CORE_TENSOR_BYTES_H_

#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>

namespace ferry {

// A range of heap memory or of a mapped file. Copies and slices share it and
// keep it alive. It may have any alignment.
class Bytes {
 public:
  Bytes() = default;
  static Bytes Uninitialized(size_t size);
  static Bytes CopyOf(std::string_view data);
  // Takes over a read-only mapping of a file.
  static Bytes AdoptMapping(void* start, size_t size);
  // Shares heap memory that `data` keeps alive.
  static Bytes Share(std::shared_ptr<char> data, size_t size);

  const char* data() const { return data_.get(); }
  // Only if `writable`. Every copy sees the change.
  char* mutable_data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {data(), size_}; }

  // False for a mapping, and for what `ReadOnly` gives.
  bool writable() const { return !mapped_ && !read_only_; }
  Bytes ReadOnly() const;

  // The range must lie inside this one.
  Bytes Slice(size_t offset, size_t size) const;
  // Takes the pages of a mapped range out of this process's memory; they are
  // read again if touched. Does nothing to heap memory.
  void Evict() const;

 private:
  std::shared_ptr<char> data_;
  size_t size_ = 0;
  bool mapped_ = false;
  bool read_only_ = false;
};

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_BYTES_H_
