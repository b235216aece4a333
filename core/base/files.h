#ifndef FERRY_CORE_BASE_FILES_H_
#define FERRY_CORE_BASE_FILES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/bytes.h"

namespace ferry {

// Maps a whole file for reading. A pipe is read into memory instead.
absl::StatusOr<Bytes> MapFile(const std::string& path);

// Whether both paths exist and lead to one file.
bool IsSameFile(const std::string& a, const std::string& b);

// A new file, written at any offset. The first error sticks until `Close`.
class OutputFile {
 public:
  // `label` is what errors call the file.
  OutputFile(const std::string& path, std::string label);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Claims the space, so that a full disk shows at once, and so that writes out
  // of order cost no more than others. Not every file system can.
  void Reserve(int64_t size);
  void WriteAt(int64_t offset, std::string_view data);
  bool ok() const { return status_.ok(); }
  absl::Status Close();

 private:
  void RecordErrno();

  std::string label_;
  int descriptor_ = -1;
  absl::Status status_;
};

}  // namespace ferry

#endif  // FERRY_CORE_BASE_FILES_H_
