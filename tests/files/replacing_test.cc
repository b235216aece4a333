// Every way in which the command replaces files, with a fault at every step.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/tests/files/system_calls.h"
#include "ferry/tests/support/checkpoints.h"
#include "ferry/tools/cli/cli.h"
#include "onnx/onnx_pb.h"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using Files = std::map<std::string, std::string>;
using Words = std::vector<std::string>;

// With hidden folders, even empty ones. Hashes keep a failure's message short.
Files FilesIn(const fs::path& folder) {
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    if (!entry.is_directory()) {
      files[name] =
          absl::StrCat(std::hash<std::string>()(ReadFile(entry.path())));
    } else if (entry.path().filename().native().starts_with('.')) {
      files[name] = "hidden";
    }
  }
  return files;
}

fs::path NewFolder() {
  return fs::canonical(fs::path(NewPath()).parent_path());
}

std::string SourceOf(int version) {
  std::string weight = absl::StrCat(version);
  for (int i = 1; i < 1000; ++i) absl::StrAppend(&weight, ", ", i);
  return WriteFile("source.txt", absl::StrCat(R"(graph(%x: f32[1000]) {
    %w = constant(f32[1000]{)",
                                              weight, R"(})
    %y = aten::)",
                                              version == 1 ? "mul" : "sub",
                                              "(%x, %w) return %y }"));
}

Words ExportPair(int version, const fs::path& folder) {
  return {"export",      SourceOf(version), "-o", folder / "model.onnx",
          "--no-verify", "--external-data"};
}

Words ExportOneFile(int version, const fs::path& folder) {
  Words words = ExportPair(version, folder);
  words.pop_back();
  return words;
}

Words ExportFolder(int version, const fs::path& folder) {
  return {"export",      Fixture(version == 1 ? "gpt2" : "bert_model"),
          "-o",          folder / "deep/out",
          "--no-verify", "--external-data"};
}

// The first version has three outputs, and the second has two.
Words RunInto(int version, const fs::path& output) {
  const std::string source = WriteFile(
      "source.txt",
      absl::StrCat("graph() { %a = constant(f32[1]{", version,
                   "}) %b = aten::neg(%a) %c = aten::exp(%a) return %b, %c",
                   version == 1 ? ", %a }" : " }"));
  const std::string model = NewPath();
  EXPECT_EQ(Ferry({"export", source, "-o", model, "--no-verify"}).err, "");
  return {"run", model, "-o", output};
}

Words RunIntoFolder(int version, const fs::path& folder) {
  return RunInto(version, folder);
}

Words RunIntoArchive(int version, const fs::path& folder) {
  return RunInto(version, folder / "out.npz");
}

void Do(const Words& words) {
  const Exit exit = Ferry(words);
  EXPECT_EQ(exit.code, 0) << exit.err;
}

// What any later write into the folder does first.
void Sweep(const fs::path& folder) {
  EXPECT_OK(StagingFolder::Beside(folder / "other"));
}

// Whether each weight of the model can be read.
bool HasItsWeights(const fs::path& path) {
  absl::StatusOr<ModelFile> model = ModelFile::Open(path);
  return model.ok() && std::ranges::all_of(model->proto().graph().initializer(),
                                           [&](const auto& weight) {
                                             return model->Tensor(weight).ok();
                                           });
}

void ExpectWholeModels(const fs::path& folder) {
  for (const auto& [name, content] : FilesIn(folder)) {
    if (!name.ends_with(".onnx") || name.find(".ferry-") != std::string::npos)
      continue;
    EXPECT_TRUE(HasItsWeights(folder / name)) << name;
  }
}

// The Python package exports elsewhere first, and then has the files moved.
TEST(Publish, KeepsAModelWithItsWeightsIfKilledAtAnyStep) {
  const fs::path folder = NewFolder(), aside = NewFolder();
  const Words publish = {"_publish", aside / "model.onnx",
                         folder / "model.onnx"};
  Do(ExportPair(2, aside));
  const Files newer = FilesIn(aside);
  int kills = 0;
  for (bool is_killed = true; is_killed; kills += is_killed) {
    Do(ExportPair(1, folder));
    Do(ExportPair(2, aside));
    int step = kills;
    is_killed = KilledBefore([&](const SystemCall&) { return step-- == 0; },
                             [&] { Ferry(publish); });
    ExpectWholeModels(folder);
    Do(ExportPair(2, aside));
    Do(publish);
    ASSERT_EQ(FilesIn(folder), newer) << "after a kill at step " << kills;
  }
  EXPECT_GT(kills, 3);
}

struct Way {
  const char* name;
  Words (*command)(int version, const fs::path& folder);
  const char* staged_in = "";
};

class Replacing : public testing::TestWithParam<Way> {
 protected:
  void SetUp() override {
    Do(newer_);
    after_ = FilesIn(folder_);
    Clear();
    Do(older_);
    before_ = FilesIn(folder_);
    fs::copy(folder_, copy_, fs::copy_options::recursive);
  }

  void Clear() {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
  }
  void Restore() {
    Clear();
    fs::copy(copy_, folder_, fs::copy_options::recursive);
  }
  bool KilledAt(int step) {
    return KilledBefore([&](const SystemCall&) { return step-- == 0; },
                        [&] { Ferry(newer_); });
  }

  const fs::path folder_ = NewFolder(), copy_ = NewFolder();
  const Words older_ = GetParam().command(1, folder_),
              newer_ = GetParam().command(2, folder_);
  Files before_, after_;
};

INSTANTIATE_TEST_SUITE_P(
    , Replacing,
    testing::Values(Way{"OneFile", ExportOneFile}, Way{"Pair", ExportPair},
                    Way{"Checkpoint", ExportFolder, "deep/out"},
                    Way{"Outputs", RunIntoFolder},
                    Way{"Archive", RunIntoArchive}),
    [](const auto& way) { return way.param.name; });

TEST_P(Replacing, SyncsEachNewFileBeforeAnyOldOneGoes) {
  std::set<std::string> synced, synced_in_time;
  Words arrived;
  bool has_begun = false;
  {
    const CallHook hook([&](const SystemCall& call) {
      if (call.name == "fsync") synced.insert(call.path);
      if (call.name != "rename") return 0;
      const auto is_visible = [](const std::string& path) {
        return path.find(".ferry-") == std::string::npos;
      };
      if (is_visible(call.to)) arrived.push_back(call.path);
      if ((is_visible(call.path) || is_visible(call.to)) &&
          !std::exchange(has_begun, true))
        synced_in_time = synced;
      return 0;
    });
    Do(newer_);
  }
  EXPECT_GE(arrived.size(), after_.size());
  for (const std::string& path : arrived)
    EXPECT_THAT(synced_in_time, Contains(path));
}

TEST_P(Replacing, SyncsNothingIfThereIsNoOlderFile) {
  Clear();
  Words synced;
  const CallHook hook([&](const SystemCall& call) {
    if (call.name == "fsync") synced.push_back(call.path);
    return 0;
  });
  Do(newer_);
  EXPECT_THAT(synced, IsEmpty());
}

TEST_P(Replacing, KeepsTheOlderFilesIfASyncFails) {
  const CallHook hook(
      [](const SystemCall& call) { return call.name == "fsync" ? EIO : 0; });
  EXPECT_THAT(Ferry(newer_).err,
              Mentions({"cannot write " + folder_.native(), "Input/output"}));
  EXPECT_EQ(FilesIn(folder_), before_);
}

TEST_P(Replacing, LosesNothingIfARenameFails) {
  for (int step = 0;; ++step) {
    Restore();
    int left = step;
    {
      const CallHook hook([&](const SystemCall& call) {
        return call.name == "rename" && left-- == 0 ? EIO : 0;
      });
      const int code = Ferry(newer_).code;
      if (left >= 0) break;
      EXPECT_EQ(code, 1) << step;
    }
    // Past its first rename, a pair is the new one.
    if (GetParam().command != ExportPair || step == 0) {
      EXPECT_EQ(FilesIn(folder_), before_) << step;
    }
    ExpectWholeModels(folder_);
    Do(newer_);
    EXPECT_EQ(FilesIn(folder_), after_) << step;
  }
}

TEST_P(Replacing, IsRepairedAfterAKillAtAnyStep) {
  int step = 0;
  for (; Restore(), KilledAt(step); ++step) {
    SCOPED_TRACE(step);
    ExpectWholeModels(folder_);
    Sweep(folder_ / GetParam().staged_in);
    ExpectWholeModels(folder_);
    const Files files = FilesIn(folder_);
    // Only a model that refers to the spare name of its data keeps anything.
    if (!absl::StrContains(ReadFile(folder_ / "model.onnx"), ".data-")) {
      EXPECT_THAT(files, AnyOf(before_, after_));
    }
    Do(newer_);
    EXPECT_EQ(FilesIn(folder_), after_);
  }
  EXPECT_GE(step, 5);
}

TEST_P(Replacing, LeavesNothingOfAKilledFirstTry) {
  int step = 0;
  for (; Clear(), KilledAt(step); ++step) {
    Do(older_);
    EXPECT_EQ(FilesIn(folder_), before_) << step;
  }
  EXPECT_GE(step, 5);
}

TEST_P(Replacing, LeavesNothingAfterSigtermAtAnyStep) {
  Words words = newer_;
  std::vector<char*> argv = {nullptr};
  for (std::string& word : words) argv.push_back(word.data());
  for (int step = 0;; ++step) {
    Restore();
    const int status = InChild([&] {
      std::signal(SIGTERM, SIG_DFL);
      dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
      std::atomic<int> left = step;
      const CallHook hook([&](const SystemCall&) {
        return left-- == 0 ? kill(getpid(), SIGTERM) : 0;
      });
      cli::Main(static_cast<int>(argv.size()), argv.data());
    });
    EXPECT_THAT(FilesIn(folder_), AnyOf(before_, after_)) << step;
    if (WIFSIGNALED(status)) {
      EXPECT_EQ(WTERMSIG(status), SIGTERM);
    } else {
      EXPECT_GE(step, 5);
      break;
    }
  }
}

// Gives the spare name of the data, to which the model then refers.
fs::path KillWhileTheDataIsReplaced(const fs::path& folder) {
  Do(ExportPair(1, folder));
  const Words newer = ExportPair(2, folder);
  EXPECT_TRUE(KilledBefore(
      [](const SystemCall& call) { return call.to.ends_with(".data"); },
      [&] { Ferry(newer); }));
  for (const auto& [name, content] : FilesIn(folder)) {
    if (absl::StrContains(ReadFile(folder / "model.onnx"), name) &&
        name.starts_with("model.onnx.data-"))
      return folder / name;
  }
  ADD_FAILURE() << "there is no spare";
  return {};
}

TEST(SpareData, StaysForAModelThatWasRenamed) {
  const fs::path folder = NewFolder();
  KillWhileTheDataIsReplaced(folder);
  fs::rename(folder / "model.onnx", folder / "kept.bak");
  Do(ExportPair(1, folder));
  EXPECT_TRUE(HasItsWeights(folder / "kept.bak"));
  fs::remove(folder / "kept.bak");
  Do(ExportPair(1, folder));
  EXPECT_THAT(FilesIn(folder),
              ElementsAre(Key("model.onnx"), Key("model.onnx.data")));
}

TEST(SpareData, GoesWhenAModelWithoutDataReplacesItsOwn) {
  const fs::path folder = NewFolder(),
                 spare = KillWhileTheDataIsReplaced(folder);
  Do(ExportOneFile(1, folder));
  EXPECT_FALSE(fs::exists(spare));
}

TEST(SpareData, IsACopyWhereThereAreNoHardLinks) {
  const CallHook hook(
      [](const SystemCall& call) { return call.name == "link" ? EPERM : 0; });
  const fs::path folder = NewFolder(), fresh = NewFolder();
  Do(ExportPair(1, folder));
  Do(ExportPair(2, folder));
  Do(ExportPair(2, fresh));
  EXPECT_EQ(FilesIn(folder), FilesIn(fresh));
}

TEST(Sweeping, SparesTheUsersLookAlikesAndALiveExport) {
  const fs::path folder = NewFolder();
  const auto live = StagingFolder::Beside(folder / "model.onnx");
  ASSERT_OK(live);
  const fs::path kept[] = {folder / "model.onnx.data-backup",
                           folder / ".ferry-staging-notes/a",
                           (*live)->PathOf("model.onnx")};
  for (const fs::path& path : kept) Overwrite(path, "mine");
  const fs::path spare = KillWhileTheDataIsReplaced(folder);
  Do(ExportPair(1, folder));
  EXPECT_FALSE(fs::exists(spare));
  for (const fs::path& path : kept) EXPECT_EQ(ReadFile(path), "mine") << path;
}

TEST(Sweeping, SparesWhatTheUserWroteAfterTheKill) {
  const fs::path folder = NewFolder();
  Do(RunIntoFolder(1, folder));
  const Words newer = RunIntoFolder(2, folder);
  ASSERT_TRUE(KilledBefore(
      [&](const SystemCall& call) { return call.to == folder / "output_0.pb"; },
      [&] { Ferry(newer); }));
  Overwrite(folder / "output_1.pb", "changed");
  Overwrite(folder / "output_2.pb", "made");
  Sweep(folder);
  EXPECT_EQ(ReadFile(folder / "output_1.pb"), "changed");
  EXPECT_EQ(ReadFile(folder / "output_2.pb"), "made");
}

TEST(Reports, AreSyncedBeforeTheyReplaceOne) {
  const fs::path folder = NewFolder();
  Words words = ExportOneFile(1, folder);
  words.insert(words.end(), {"--report", folder / "report.md"});
  Overwrite(folder / "report.md", "older");
  const CallHook hook(
      [](const SystemCall& call) { return call.name == "fsync" ? EIO : 0; });
  EXPECT_THAT(Ferry(words).err, Mentions({"cannot write", "report.md"}));
  EXPECT_EQ(ReadFile(folder / "report.md"), "older");
}

}  // namespace
}  // namespace ferry::test
