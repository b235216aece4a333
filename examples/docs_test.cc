// The code in the manual is code that is compiled or run.

#include <filesystem>
#include <regex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> Pages() {
  std::vector<fs::path> pages = {"README.md"};
  for (const auto& entry : fs::recursive_directory_iterator("docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

std::vector<std::string> Blocks(const fs::path& page,
                                const std::string& language) {
  const std::vector<std::string> parts =
      absl::StrSplit(test::ReadFile(page), "```");
  std::vector<std::string> blocks;
  for (size_t i = 1; i < parts.size(); i += 2) {
    if (parts[i].starts_with(language + "\n"))
      blocks.push_back(parts[i].substr(language.size() + 1));
  }
  return blocks;
}

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  return text;
}

TEST(Docs, CppComesFromTheExamples) {
  std::string code;
  for (const auto& entry : fs::recursive_directory_iterator("examples"))
    code += WithoutSpaces(test::ReadFile(entry.path()));
  int count = 0;
  for (const fs::path& page : Pages()) {
    // These two quote the consumer workspaces and the operator table.
    if (page.stem() == "bazel" || page.stem() == "operators") continue;
    for (const std::string& block : Blocks(page, "cpp")) {
      EXPECT_NE(code.find(WithoutSpaces(block)), std::string::npos)
          << page << ":\n"
          << block;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

TEST(Docs, CommandsOnTheExampleModelSucceed) {
  const fs::path root = fs::current_path(),
                 folder = fs::path(test::NewPath()).parent_path();
  for (const char* name : {"model.pt2", "images.npz"})
    fs::copy_file(root / "examples/digits" / name, folder / name);
  int count = 0;
  for (const fs::path& page : Pages()) {
    // Its steps need Python too, so tools/python/tests/test_docs.py runs them.
    if (page.stem() == "deploying") continue;
    for (const std::string& block : Blocks(page, "sh")) {
      if (block.find(" model.pt2") == std::string::npos) continue;
      fs::current_path(folder);
      for (const std::string_view line : absl::StrSplit(block, '\n')) {
        if (!line.starts_with("ferry ")) continue;
        const test::Exit exit = test::Ferry(absl::StrSplit(
            line.substr(6, line.find('#') - 6), ' ', absl::SkipEmpty()));
        EXPECT_EQ(exit.code, 0) << line << "\n" << exit.err;
        ++count;
      }
      fs::current_path(root);
    }
  }
  EXPECT_GT(count, 0);
}

TEST(Docs, TextFormExports) {
  for (const std::string& block : Blocks("docs/architecture.md", "")) {
    if (block.starts_with("graph")) {
      EXPECT_OK(Export(test::Parse(block), ""));
      return;
    }
  }
  FAIL() << "the page has no graph";
}

TEST(Docs, LinksBetweenPagesLeadSomewhere) {
  const std::regex link(R"(\]\(([a-z./-]+\.md))");
  for (const fs::path& page : Pages()) {
    const std::string text = test::ReadFile(page);
    for (std::sregex_iterator each(text.begin(), text.end(), link);
         each != std::sregex_iterator(); ++each)
      EXPECT_TRUE(fs::exists(page.parent_path() / (*each)[1].str()))
          << page << ": " << (*each)[1];
  }
}

}  // namespace
}  // namespace ferry
