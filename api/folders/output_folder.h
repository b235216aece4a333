#ifndef FERRY_API_FOLDERS_OUTPUT_FOLDER_H_
#define FERRY_API_FOLDERS_OUTPUT_FOLDER_H_

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/base/staging_folder.h"

namespace ferry::folders {

// The files of an exported folder, until they are all moved into place. A
// manifest among them tells the next export there which files it may replace or
// remove. Names are relative to the folder.
class OutputFolder {
 public:
  // The folder need not exist, nor its parents.
  static absl::StatusOr<OutputFolder> Stage(const std::string& path);

  // Where the file is until it is published. Makes its subfolder.
  std::string StagedPath(const std::string& name) const;
  absl::Status Write(const std::string& name, std::string_view content) const;
  // The same error, with the folder's own path for the staged one.
  absl::Status AtFinalPath(const absl::Status& status) const;

  // An error if a file that Ferry did not write is in the way of one that is
  // staged, or of one of `planned`.
  absl::Status CheckRoom(const std::vector<std::string>& planned) const;
  // On failure, the folder is left as it was.
  absl::Status Publish() const;

 private:
  using Names = std::set<std::string>;

  Names StagedNames() const;
  absl::StatusOr<Names> EarlierNames() const;
  // Without those of which the user has an identical copy there.
  absl::StatusOr<Names> NamesToMove(Names names, const Names& earlier) const;
  absl::Status WriteManifest(const Names& names) const;
  absl::Status Replace() const;

  std::filesystem::path path_;
  // The deepest folder on the way that exists, and the rest of the way.
  std::filesystem::path existing_, rest_;
  std::unique_ptr<StagingFolder> staging_;
};

}  // namespace ferry::folders

#endif  // FERRY_API_FOLDERS_OUTPUT_FOLDER_H_
