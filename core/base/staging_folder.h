#ifndef FERRY_CORE_BASE_STAGING_FOLDER_H_
#define FERRY_CORE_BASE_STAGING_FOLDER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry {

// A hidden folder beside a destination, where files are completed under their
// final names and then moved into place. It is removed on destruction, with
// whatever was not published. One that a killed process left is removed when
// the next is made there. Processes take turns to publish into one folder.
class StagingFolder {
 public:
  static absl::StatusOr<std::unique_ptr<StagingFolder>> Beside(
      const std::string& destination);
  ~StagingFolder();
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;

  // For a process that is about to die of a signal: waits for a publication in
  // progress, and removes this process's folders.
  static void AbandonBeside(const std::string& destination);

  std::string PathOf(std::string_view name) const;

  // Moves the named files into place, in order. If one cannot be moved, the
  // files that the others replaced are put back.
  absl::Status Publish(const std::vector<std::string>& names);

  // Runs `change` while no other process publishes beside the destination, and
  // while no signal removes this folder.
  absl::Status InTurn(const std::function<absl::Status()>& change) const;

  // A name for a file beside the destination that nothing else has.
  std::string SpareName(std::string_view stem) const;

  // Moves a file and the data that it names into place. At every moment the
  // destination holds the earlier pair or the new one: `interim`, a version of
  // the file that names SpareName(data), stands in while the data is replaced.
  absl::Status PublishPair(const std::string& file, const std::string& data,
                           const std::string& interim);

 private:
  StagingFolder(std::string path, std::string parent, int descriptor);

  absl::Status CheckReplaceable(const std::vector<std::string>& names) const;

  std::string path_;
  std::string parent_;
  int descriptor_;  // Holds the lock that marks the folder as in use.
};

// Replaces the file at `path` in one step. A failure leaves what was there.
absl::Status WriteWholeFile(const std::string& path, std::string_view content);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_STAGING_FOLDER_H_
