#ifndef FERRY_CORE_BASE_STAGING_FOLDER_H_
#define FERRY_CORE_BASE_STAGING_FOLDER_H_

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry {

// A hidden folder beside a destination, where files are completed under their
// final names and then moved into place. They are synced to the disk first if
// they replace anything. The folder is removed on destruction, with whatever
// was not published. What a killed process left is cleared away when the next
// folder is made there. Processes take turns to publish into one folder.
//
// Names are relative to the destination's folder.
class StagingFolder {
 public:
  using Names = std::vector<std::string>;

  static absl::StatusOr<std::unique_ptr<StagingFolder>> Beside(
      const std::string& destination);
  ~StagingFolder();
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;

  // Clears away what killed processes left in the folders that lead to `path`.
  static void SweepAbove(const std::string& path);

  // For a process that is about to die of a signal: waits for a publication in
  // progress, and removes all folders of this process. From then on, a thread
  // that makes, publishes or destroys one waits for ever.
  static void AbandonAll();

  std::string PathOf(std::string_view name) const;
  // The same, and makes the subfolders in `name`. If that fails, so does
  // writing the file.
  std::string MakePathOf(std::string_view name) const;

  // Moves the named files into place, and removes the `obsolete` ones. Old and
  // new files are never there together: the last name leaves first and arrives
  // last. A single file is replaced in one step.
  absl::Status Publish(const Names& names, const Names& obsolete = {});

  // A name for a file beside the destination that nothing else has.
  std::string SpareName(std::string_view stem) const;

  // Moves a file and the data that it names into place. At every moment the
  // destination holds the earlier pair or the new one: `interim`, a version of
  // the file that names SpareName(data), stands in while the data is replaced.
  absl::Status PublishPair(const std::string& file, const std::string& data,
                           const std::string& interim);

  // The parts of `Publish`, for a caller that must look at the destination to
  // know what to move.

  // Syncs files ahead of their turn, so that nobody has to wait for that.
  absl::Status Sync(const Names& names);
  // Runs `change` while no other process publishes beside the destination, and
  // while no signal ends this one. It must not make or destroy such a folder.
  absl::Status InTurn(const std::function<absl::Status()>& change) const;
  // In turn: moves the `leaving` files out and then the `arriving` ones in, in
  // order. A failure puts all back, and after a kill the next process does.
  absl::Status Exchange(const Names& leaving, const Names& arriving);

 private:
  StagingFolder(std::string path, std::string parent, int claim);

  std::string Target(std::string_view name) const;
  Names Existing(const Names& names) const;
  absl::Status CheckReplaceable(const Names& names) const;
  absl::Status Install(const std::string& staged,
                       const std::string& name) const;
  absl::Status MakeSpare(const std::string& data) const;
  absl::Status ReplacePair(const std::string& file, const std::string& data,
                           const std::string& interim);

  std::string path_;
  std::string parent_;
  int claim_;  // The descriptor whose lock marks the folder as in use.
  std::set<std::string> synced_;
};

// Replaces the file at `path` in one step. A failure leaves what was there.
absl::Status WriteWholeFile(const std::string& path, std::string_view content);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_STAGING_FOLDER_H_
