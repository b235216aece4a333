#ifndef FERRY_TESTS_FILES_SYSTEM_CALLS_H_
#define FERRY_TESTS_FILES_SYSTEM_CALLS_H_

// Lets a test act between the calls with which Ferry changes a folder.

#include <functional>
#include <string>
#include <string_view>

namespace ferry::test {

struct SystemCall {
  std::string_view name;  // fsync, link, mkdir, remove or rename.
  std::string path, to;
};

// While it lives, `hook` runs before each such call, except for its own. If it
// returns an error number, the call fails with that.
class CallHook {
 public:
  explicit CallHook(std::function<int(const SystemCall&)> hook);
  ~CallHook();
  CallHook(const CallHook&) = delete;
  CallHook& operator=(const CallHook&) = delete;

 private:
  std::function<int(const SystemCall&)> hook_;
};

// Runs `work` in a child process, and gives the status that `waitpid` does.
int InChild(const std::function<void()>& work);

// Runs `work` in a child that is killed before the first call that `when`
// accepts. Returns false if there was no such call.
bool KilledBefore(const std::function<bool(const SystemCall&)>& when,
                  const std::function<void()>& work);

}  // namespace ferry::test

#endif  // FERRY_TESTS_FILES_SYSTEM_CALLS_H_
