#include "ferry/core/base/leftovers.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/folder_lock.h"
#include "ferry/core/base/moves.h"

namespace ferry::staging {
namespace {

namespace fs = std::filesystem;

bool IsStagingName(std::string_view name) {
  if (!absl::ConsumePrefix(&name, kPrefix)) return false;
  const std::vector<std::string_view> parts = absl::StrSplit(name, '-');
  return parts.size() == 2 && !parts[0].empty() && parts[1].size() == 6 &&
         std::ranges::all_of(parts[0], absl::ascii_isdigit) &&
         std::ranges::all_of(parts[1], absl::ascii_isalnum);
}

std::vector<fs::path> StagingFoldersIn(const fs::path& parent) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator each(parent, error);
       !error && each != fs::directory_iterator(); each.increment(error)) {
    if (IsStagingName(each->path().filename().native()))
      found.push_back(each->path());
  }
  return found;
}

bool HasRecord(const fs::path& folder) {
  return IsTaken(folder / kMovesRecord) || IsTaken(folder / kSpareRecord);
}

// A file that cannot be read may do so.
bool MayMention(const fs::path& file, std::string_view text) {
  if (std::error_code ignored; !fs::is_regular_file(file, ignored))
    return false;
  const absl::StatusOr<Bytes> content = MapFile(file);
  return !content.ok() || absl::StrContains(content->view(), text);
}

// The user may have renamed, copied or edited the model since the kill.
bool IsReferredTo(const fs::path& parent, const std::string& spare,
                  const std::string& model, const std::string& model_size) {
  if (MayMention(parent / model, spare)) return true;
  std::error_code error, ignored;
  for (fs::directory_iterator each(parent, error);
       !error && each != fs::directory_iterator(); each.increment(error)) {
    if ((each->path().extension() == ".onnx" ||
         absl::StrCat(each->file_size(ignored)) == model_size) &&
        MayMention(each->path(), spare))
      return true;
  }
  return static_cast<bool>(error);
}

void RemoveUnusedSpare(const fs::path& parent, const fs::path& record) {
  const std::vector<std::string> fields = ReadRecord(record);
  if (fields.size() == 3 && IsTaken(parent / fields[0])) {
    if (IsReferredTo(parent, fields[0], fields[1], fields[2])) return;
    // The model that no longer needs it must reach the disk first.
    SyncFolder(parent);
    if (unlink((parent / fields[0]).c_str()) != 0) return;
  }
  unlink(record.c_str());
}

// In a shared folder, another user's record could name any file of ours.
bool IsOurs(int descriptor) {
  struct stat info = {};
  return fstat(descriptor, &info) == 0 && info.st_uid == geteuid();
}

}  // namespace

void Discard(const fs::path& folder) {
  if (HasRecord(folder)) return;
  // A file that arrives during one pass keeps the folder from being removed.
  // None can arrive once it is gone. The bound is for a network file system,
  // where a file that is still open stays under another name.
  constexpr int kMaxPasses = 1000;
  for (int pass = 0; pass < kMaxPasses && IsTaken(folder); ++pass) {
    std::error_code error;
    fs::remove_all(folder, error);
    if (error.value() != ENOTEMPTY && error.value() != ENOENT) return;
  }
}

bool HasHiddenFiles(const fs::path& parent) {
  return IsTaken(parent / kLockName) || !StagingFoldersIn(parent).empty();
}

bool Sweep(const fs::path& parent) {
  bool is_clean = true;
  for (const fs::path& folder : StagingFoldersIn(parent)) {
    const int claim = Claim(folder);
    if (claim < 0) continue;
    if (IsOurs(claim)) {
      UndoMoves(parent, folder / kMovesRecord);
      RemoveUnusedSpare(parent, folder / kSpareRecord);
    }
    is_clean &= !HasRecord(folder);
    Discard(folder);
    close(claim);
  }
  return is_clean;
}

}  // namespace ferry::staging
