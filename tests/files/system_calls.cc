#include "ferry/tests/files/system_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace ferry::test {
namespace {

const std::function<int(const SystemCall&)>* active_hook = nullptr;

std::string PathOf(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink(
      "/proc/self/fd/" + std::to_string(descriptor), ignored);
}

// `symbol` is the C library's function.
template <typename... Arguments>
int Hooked(const SystemCall& call, const char* symbol, Arguments... arguments) {
  thread_local bool is_inside = false;
  if (active_hook != nullptr && !std::exchange(is_inside, true)) {
    const int number = (*active_hook)(call);
    is_inside = false;
    errno = number;
    if (number != 0) return -1;
  }
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, symbol))(
      arguments...);
}

}  // namespace

CallHook::CallHook(std::function<int(const SystemCall&)> hook)
    : hook_(std::move(hook)) {
  active_hook = &hook_;
}

CallHook::~CallHook() { active_hook = nullptr; }

int InChild(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

bool KilledBefore(const std::function<bool(const SystemCall&)>& when,
                  const std::function<void()>& work) {
  const int status = InChild([&] {
    const CallHook hook([&](const SystemCall& call) {
      return when(call) ? raise(SIGKILL) : 0;
    });
    work();
  });
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

}  // namespace ferry::test

using ferry::test::Hooked;
using ferry::test::PathOf;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int fsync(int descriptor) {
  return Hooked({"fsync", PathOf(descriptor)}, "fsync", descriptor);
}
int link(const char* from, const char* to) noexcept {
  return Hooked({"link", from, to}, "link", from, to);
}
int mkdir(const char* path, mode_t mode) noexcept {
  return Hooked({"mkdir", path}, "mkdir", path, mode);
}
int remove(const char* path) noexcept {
  return Hooked({"remove", path}, "remove", path);
}
int rename(const char* from, const char* to) noexcept {
  return Hooked({"rename", from, to}, "rename", from, to);
}
int unlink(const char* path) noexcept {
  return Hooked({"remove", path}, "unlink", path);
}
int unlinkat(int folder, const char* name, int flags) noexcept {
  return Hooked({"remove", std::filesystem::path(PathOf(folder)) / name},
                "unlinkat", folder, name, flags);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
