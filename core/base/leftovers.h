#ifndef FERRY_CORE_BASE_LEFTOVERS_H_
#define FERRY_CORE_BASE_LEFTOVERS_H_

// What a staging folder holds, and how it is cleared away.

#include <filesystem>
#include <string_view>

namespace ferry::staging {

// The folder's name is this, the process ID, a dash and six random characters.
inline constexpr std::string_view kPrefix = ".ferry-staging-";

// Its subfolders, for the files that arrive and for those that they replace.
inline constexpr std::string_view kNew = "new", kOld = "old";
// The record of `MoveAll`.
inline constexpr std::string_view kMovesRecord = "moves";
// The record of a spare name for a model's data: that name, the model's name,
// and the size of the model that refers to it.
inline constexpr std::string_view kSpareRecord = "spare";

// Removes a staging folder, unless it has a record that a later `Sweep` needs.
// Another thread may still be making files in it.
void Discard(const std::filesystem::path& folder);

// Whether a lock file or a staging folder, in use or not, is in `parent`.
bool HasHiddenFiles(const std::filesystem::path& parent);

// Repairs what dead processes left half done in `parent`, and removes their
// files. Returns false if some must stay, because a model refers to them. The
// caller holds the `FolderLock`.
bool Sweep(const std::filesystem::path& parent);

}  // namespace ferry::staging

#endif  // FERRY_CORE_BASE_LEFTOVERS_H_
