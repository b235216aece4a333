#include "ferry/tests/support/saved_cases.h"

#include <filesystem>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {

void PrintTo(const SavedCase& saved, std::ostream* out) { *out << saved.name; }

std::vector<SavedCase> SavedCases(const std::string& folder) {
  std::vector<SavedCase> cases;
  const std::string text = ReadFile(folder + "/cases.txt");
  for (const std::string_view line :
       absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    SavedCase saved = {words[0], absl::StrCat(folder, "/", words[0])};
    for (size_t i = 1; i < words.size(); ++i) {
      saved.flags.push_back(words[i].starts_with("--") ? words[i]
                                                       : "--input=" + words[i]);
    }
    cases.push_back(saved);
  }
  return cases;
}

void ExpectSavedResults(const std::string& path, const std::string& stem,
                        int runs) {
  for (int run = 0; run < runs; ++run) {
    SCOPED_TRACE(absl::StrCat("run ", run));
    const std::vector<HostTensor> expected =
        Numbered(stem + ".npz", absl::StrCat("y", run, "_"));
    if (expected.empty() && run > 0) return;
    const auto actual = RunInOnnxRuntime(
        path, Numbered(stem + ".npz", absl::StrCat("x", run, "_")));
    ASSERT_OK(actual);
    ExpectClose(*actual, expected);
  }
}

std::string ExportFile(const std::string& model,
                       std::vector<std::string> flags) {
  std::string path = NewPath();
  flags.insert(flags.begin(), {"export", model, "-o", path});
  const Exit exit = Ferry(flags);
  EXPECT_EQ(exit.code, 0) << exit.err;
  return path;
}

std::string Refusal(const std::string& model, std::vector<std::string> flags) {
  const std::string path = NewPath();
  flags.insert(flags.begin(), {"export", model, "-o", path});
  const Exit exit = Ferry(flags);
  EXPECT_EQ(exit.code, 1) << exit.err;
  EXPECT_FALSE(std::filesystem::exists(path));
  return exit.err;
}

}  // namespace ferry::test
