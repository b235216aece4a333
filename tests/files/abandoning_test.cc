// A signal's cleanup runs while the other threads go on. Each test does what
// one of them may do, at the worst moment.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ferry/api/folders/output_folder.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/tests/files/system_calls.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;

class Abandoning : public testing::Test {
 protected:
  // `work` must end in `_exit(0)`, as the process would with the signal.
  void ExpectNothingLeftBy(const std::function<void()>& work) {
    EXPECT_EQ(InChild(work), 0);
    EXPECT_TRUE(fs::is_empty(folder_));
  }

  const std::string path_ = NewPath();
  const fs::path folder_ = fs::path(path_).parent_path();
};

TEST_F(Abandoning, RemovesAFileThatArrivesMeanwhile) {
  ExpectNothingLeftBy([&] {
    const auto staging = StagingFolder::Beside(path_);
    const fs::path late = (*staging)->PathOf("late");
    bool has_arrived = false;
    // Just before the folder, which looked empty, is removed.
    const CallHook hook([&](const SystemCall& call) {
      if (call.name == "remove" && !std::exchange(has_arrived, true))
        std::ofstream(late) << "late";
      return 0;
    });
    StagingFolder::AbandonAll();
    _exit(has_arrived ? 0 : 1);
  });
}

TEST_F(Abandoning, IsNotUndoneByTheNextFileOfACheckpoint) {
  ExpectNothingLeftBy([&] {
    const auto output = folders::OutputFolder::Stage(folder_ / "out");
    StagingFolder::AbandonAll();
    _exit(output->Write("onnx/model.onnx", "late").ok() ? 1 : 0);
  });
}

TEST_F(Abandoning, CoversEveryFolderOfTheProcess) {
  const fs::path other = NewPath();
  ExpectNothingLeftBy([&] {
    const auto first = StagingFolder::Beside(path_),
               second = StagingFolder::Beside(other);
    StagingFolder::AbandonAll();
    _exit(first.ok() && second.ok() ? 0 : 1);
  });
  EXPECT_TRUE(fs::is_empty(other.parent_path()));
}

TEST_F(Abandoning, StopsTheNextWrite) {
  ExpectNothingLeftBy([&] {
    StagingFolder::AbandonAll();
    std::atomic<long> id = 0;
    const std::thread writer([&] {
      id = syscall(SYS_gettid);
      WriteWholeFile(path_, "late").IgnoreError();
      _exit(1);
    });
    const auto is_asleep = [&] {
      std::string status;
      std::getline(
          std::ifstream(absl::StrCat("/proc/self/task/", id.load(), "/stat")),
          status);
      return absl::StrContains(status, ") S ");
    };
    while (!is_asleep()) std::this_thread::yield();
    _exit(0);
  });
}

}  // namespace
}  // namespace ferry::test
