#ifndef FERRY_API_STAGED_FILES_H_
#define FERRY_API_STAGED_FILES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "ferry/api/file_backend.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"

namespace ferry {

// What a `FileBackend` has written, complete but not at its path yet. Unless it
// is published, nothing of it is left behind.
class StagedFiles : public OutputFiles {
 public:
  static absl::StatusOr<std::unique_ptr<StagedFiles>> Write(
      const FileBackend& backend, const Program& primitives,
      const std::string& path);

  const std::string& name() const override { return name_; }
  void Append(std::string_view bytes, std::string_view suffix) override;

  std::string staged_path() const { return folder_->PathOf(name_); }
  int64_t byte_size() const;
  // Moves the companions and then the output. On failure, what was there is
  // left whole.
  absl::Status Publish();

 private:
  struct File {
    std::unique_ptr<OutputFile> output;
    int64_t size = 0;
  };

  std::string name_;
  std::unique_ptr<StagingFolder> folder_;
  std::map<std::string, File, std::less<>> files_;  // By suffix.
  absl::Status status_;
};

}  // namespace ferry

#endif  // FERRY_API_STAGED_FILES_H_
