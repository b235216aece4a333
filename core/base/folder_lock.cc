#include "ferry/core/base/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace ferry::staging {

std::mutex& ProcessMutex() {
  static std::mutex mutex;
  return mutex;
}

FolderLock::FolderLock(const std::filesystem::path& folder)
    : in_process_(ProcessMutex()), path_(folder / kLockName) {
  for (;; close(descriptor_)) {
    descriptor_ =
        open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_CREAT, 0644);
    if (descriptor_ < 0) return;
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return;
      // A signal must not have to wait for another process.
      in_process_.unlock();
      const bool interrupted =
          flock(descriptor_, LOCK_EX) != 0 && errno == EINTR;
      in_process_.lock();
      if (interrupted) continue;
    }
    // The holder before us may have removed the file that we waited for.
    struct stat info = {};
    if (fstat(descriptor_, &info) != 0 || info.st_nlink > 0) return;
  }
}

FolderLock::~FolderLock() {
  unlink(path_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

int Claim(const std::filesystem::path& folder) {
  const int descriptor =
      open(folder.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0)
    return descriptor;
  close(descriptor);
  return -1;
}

}  // namespace ferry::staging
