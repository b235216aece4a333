#ifndef FERRY_CORE_IO_ZIP_H_
#define FERRY_CORE_IO_ZIP_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/bytes.h"

namespace ferry {

// A zip archive in memory or in a mapped file. Stored entries are slices of it,
// so opening one reads only its directory. Not thread-safe.
class ZipArchive {
 public:
  // Whether the content starts as an archive does, even if it is cut short.
  static bool LooksLike(std::string_view content);
  static absl::StatusOr<ZipArchive> Open(const Bytes& content);

  // The names of the files, in the order of the directory.
  const std::vector<std::string>& names() const { return names_; }
  bool Has(std::string_view name) const { return entries_.contains(name); }
  // If some folder holds a file with this relative name, makes the outermost
  // such folder the root, and returns true.
  bool EnterFolderOf(std::string_view name);

  // The content of an entry, compared with its checksum. Every call for one
  // name gives the same memory.
  absl::StatusOr<Bytes> Read(std::string_view name);
  // The same without the comparison, for an archive that has checksums of its
  // own.
  absl::StatusOr<Bytes> ReadNested(std::string_view name);

 private:
  struct Entry {
    uint64_t size = 0;
    uint64_t stored_size = 0;
    uint64_t header_offset = 0;
    uint32_t checksum = 0;
    uint16_t method = 0;
    bool encrypted = false;
    bool checked = false;
  };

  absl::Status ReadDirectory(std::string_view directory);

  Bytes content_;
  std::vector<std::string> names_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::map<uint64_t, Bytes> inflated_;  // By header offset.
};

}  // namespace ferry

#endif  // FERRY_CORE_IO_ZIP_H_
