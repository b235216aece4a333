#ifndef FERRY_CORE_BASE_FOLDER_LOCK_H_
#define FERRY_CORE_BASE_FOLDER_LOCK_H_

#include <filesystem>
#include <mutex>
#include <string_view>

namespace ferry::staging {

inline constexpr std::string_view kLockName = ".ferry-lock";

// Held by a thread that makes, publishes or removes hidden files. A process
// that is about to die takes it for good, so that none appear after its
// cleanup.
std::mutex& ProcessMutex();

// The sole right to change Ferry's files in a folder; it includes
// `ProcessMutex`. It locks a file of its own, since the caller's script may
// hold a lock on the folder. Where the file system has no locks, processes do
// not take turns.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  std::unique_lock<std::mutex> in_process_;
  std::filesystem::path path_;
  int descriptor_ = -1;
};

// A descriptor that marks the folder as in use until it is closed. -1 if it is
// in use already, or if the file system has no locks.
int Claim(const std::filesystem::path& folder);

}  // namespace ferry::staging

#endif  // FERRY_CORE_BASE_FOLDER_LOCK_H_
