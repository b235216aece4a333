// Whatever happens to an export, the path holds the earlier model or the new
// one.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "ferry/tests/support/support.h"

namespace {
// If positive, the process is killed just after that many more renames.
int renames_until_death = 0;
}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept {
  const int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
  if (renames_until_death == 1) raise(SIGKILL);
  if (renames_until_death > 0) --renames_until_death;
  return result;
}

namespace ferry {
namespace {

namespace fs = std::filesystem;
using test::ErrorOf;
using test::Mentions;
using test::NewPath;
using testing::AnyOf;
using testing::ElementsAre;

// The graph and the data file each carry the version, so a mixed pair shows.
absl::Status ExportVersion(int version, const std::string& path) {
  const Tensor weight = Full({1000}, version).clone();
  const auto model = [&](const Tensor& x) {
    return (x * weight).amax() + 100 * version;
  };
  return Export(model, Inputs(Ones({1})), path,
                {.external_data = true, .verify = false})
      .status();
}

double VersionAt(const std::string& path) {
  const auto outputs = test::RunInOnnxRuntime(path, {Ones({1}).data()});
  EXPECT_OK(outputs);
  return outputs.ok() ? outputs->at(0).ToDoubles()[0] / 101 : 0;
}

std::vector<std::string> FilesBeside(const std::string& path) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(fs::path(path).parent_path()))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

TEST(WriteFaults, KillAtAnyStepLeavesAWholePair) {
  for (int step = 1; step <= 3; ++step) {
    const std::string path = NewPath();
    ASSERT_OK(ExportVersion(1, path));
    EXPECT_EXIT(
        (renames_until_death = step, ExportVersion(2, path).IgnoreError()),
        testing::KilledBySignal(SIGKILL), "");
    EXPECT_THAT(VersionAt(path), AnyOf(1, 2)) << step;
    ASSERT_OK(ExportVersion(3, path));
    EXPECT_EQ(VersionAt(path), 3);
    EXPECT_THAT(FilesBeside(path),
                Not(Contains(testing::StartsWith(".ferry"))));
  }
}

TEST(WriteFaults, FullDiskKeepsTheEarlierPair) {
  const std::string path = NewPath();
  ASSERT_OK(ExportVersion(1, path));
  const auto export_into_full_disk = [&] {
    const rlimit limit = {2000, 2000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    std::fputs(ErrorOf(ExportVersion(2, path)).c_str(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(export_into_full_disk(), testing::ExitedWithCode(0),
              "cannot write .*model.onnx.data");
  EXPECT_EQ(VersionAt(path), 1);
  EXPECT_THAT(FilesBeside(path), ElementsAre("model.onnx", "model.onnx.data"));
}

TEST(WriteFaults, FolderThatCannotBeWrittenIsAnError) {
  EXPECT_THAT(ErrorOf(ExportVersion(1, "/proc/model.onnx")),
              Mentions({"cannot write /proc/model.onnx"}));
  EXPECT_THAT(ErrorOf(ExportVersion(1, NewPath("missing") + "/model.onnx")),
              Mentions({"No such file"}));
  const std::string folder = NewPath();
  fs::create_directory(folder);
  EXPECT_THAT(ErrorOf(ExportVersion(1, folder)),
              Mentions({"not a regular file"}));
}

TEST(WriteFaults, CallersLockOnTheFolderIsNoObstacle) {
  const std::string path = NewPath();
  const int folder = open(fs::path(path).parent_path().c_str(), O_RDONLY);
  ASSERT_EQ(flock(folder, LOCK_EX), 0);
  EXPECT_OK(ExportVersion(1, path));
  close(folder);
}

TEST(WriteFaults, ConcurrentExportsToOnePathDoNotMix) {
  const std::string path = NewPath();
  for (int round = 0; round < 5; ++round) {
    {
      const std::jthread one([&] { EXPECT_OK(ExportVersion(1, path)); });
      const std::jthread two([&] { EXPECT_OK(ExportVersion(2, path)); });
    }
    EXPECT_THAT(VersionAt(path), AnyOf(1, 2));
    EXPECT_THAT(FilesBeside(path),
                ElementsAre("model.onnx", "model.onnx.data"));
  }
}

TEST(WriteFaults, InterruptLeavesNothingBehind) {
  // Verifying this takes a million trips, while the new file waits in its
  // folder.
  const std::string source =
      test::WriteFile("slow.txt", R"(graph(%x: f32[300, 300]) {
    %y = prim::Loop(900000, None, %x) region(%i, %z) {
      %go = python::eq(0, 0)
      %next = aten::sin(%z)
      return %go, %next
    }
    return %y
  })");
  const std::string path = test::WriteFile("model.onnx", "older");
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGINT, SIG_DFL);
    execl("tools/ferry", "ferry", "export", source.c_str(), "-o", path.c_str(),
          nullptr);
    _exit(127);
  }
  int status = 0;
  while (FilesBeside(path).size() == 1) {
    ASSERT_EQ(waitpid(child, &status, WNOHANG), 0)
        << "it ended with " << status;
    usleep(1000);
  }
  kill(child, SIGINT);
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) << status;
  EXPECT_THAT(FilesBeside(path), ElementsAre("model.onnx"));
  EXPECT_EQ(test::ReadFile(path), "older");
}

}  // namespace
}  // namespace ferry
