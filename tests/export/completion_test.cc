// Bash runs the script here. tests/completion/run types into all three shells.

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/rewrite.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

// What bash offers at the end of `line`. Paths, which readline would list, show
// as `default` for files and `dirnames` for folders.
std::vector<std::string> Offers(const std::string& line,
                                const Extensions& extensions = {}) {
  const std::string result = NewPath("offers");
  const std::string script = WriteFile(
      "complete.sh", absl::StrCat(Ferry({"completion", "bash"}, extensions).out,
                                  "COMP_LINE='", line, R"('
        COMP_POINT=${#COMP_LINE}
        compopt() { echo "$2"; }
        _ferry ferry "${COMP_LINE##*[ =:]}"
        printf '%s\n' "${COMPREPLY[@]}")"));
  // NOLINTNEXTLINE(bugprone-command-processor)
  EXPECT_EQ(std::system(absl::StrCat("bash ", script, " >", result).c_str()),
            0);
  return absl::StrSplit(ReadFile(result), '\n', absl::SkipEmpty());
}

TEST(Completion, OffersEveryFlagThatTheHelpLists) {
  const std::vector<std::string> commands = Offers("ferry ");
  EXPECT_THAT(commands,
              IsSupersetOf({"export", "run", "completion", "--version"}));
  for (const std::string& command : commands) {
    if (command.starts_with('-')) continue;
    const std::string help = Ferry({command, "--help"}).out;
    std::vector<std::string> listed = {"--help"};
    for (const std::string_view line : absl::StrSplit(help, '\n')) {
      const size_t start = line.find_first_not_of(' '), flag = line.find("--");
      if (flag < 12 && line[start] == '-')
        listed.emplace_back(line.substr(flag, line.find(' ', flag) - flag));
    }
    EXPECT_THAT(Offers("ferry " + command + " --"),
                testing::UnorderedElementsAreArray(listed));
  }
}

TEST(Completion, OffersTheValuesOfFlags) {
  EXPECT_THAT(Offers("ferry export m --target o"),
              ElementsAre("onnxruntime", "openvino"));
  EXPECT_THAT(Offers("ferry inspect m --target=t"), ElementsAre("tensorrt"));
  EXPECT_THAT(Offers("ferry verify a b --precision i"),
              ElementsAre("int8", "int4"));
  EXPECT_THAT(Offers("ferry export --backend "),
              ElementsAre("auto", "dynamo", "legacy"));
  EXPECT_THAT(Offers("ferry export --task "), Contains("fill-mask"));
  EXPECT_THAT(Offers("ferry export --device cpu,op"),
              ElementsAre("cpu,openvino"));
  EXPECT_THAT(Offers("ferry export --device=cuda:1,cp"), ElementsAre("1,cpu"));
  EXPECT_THAT(Offers("ferry run --device cpu,op"), IsEmpty());
  EXPECT_THAT(Offers("ferry export --opset "), IsEmpty());
  EXPECT_THAT(Offers("ferry completion "), ElementsAre("bash", "fish", "zsh"));
}

TEST(Completion, OffersPathsWhereTheyBelong) {
  EXPECT_THAT(Offers("ferry export "), ElementsAre("default"));
  EXPECT_THAT(Offers("ferry export --strict "), ElementsAre("default"));
  EXPECT_THAT(Offers("ferry export m -o "), ElementsAre("default"));
  EXPECT_THAT(Offers("ferry export m --cut-out="), ElementsAre("dirnames"));
  EXPECT_THAT(Offers("ferry export m --keep-module "), IsEmpty());
  EXPECT_THAT(Offers("ferry ops "), IsEmpty());
}

TEST(Completion, OffersTheTargetsOfExtensionsIfTheirNamesArePlain) {
  Extensions extensions;
  onnx_backend::Target target = onnx_backend::PortableTarget();
  for (const char* name : {"mine", "mine's $own"}) {
    target.name = name;
    extensions.AddTarget(target);
  }
  EXPECT_THAT(Offers("ferry export --target m", extensions),
              ElementsAre("mine"));
}

TEST(Completion, NeedsAKnownShell) {
  const Exit exit = Ferry({"completion", "csh"});
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, Mentions({"'csh'", "bash, fish, zsh"}));
  EXPECT_THAT(Ferry({"completion"}).err, Mentions({"takes 1 shell, not 0"}));
}

}  // namespace
}  // namespace ferry::test
