#include "ferry/core/rewrite/pass_dump.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/printer.h"

namespace ferry::rewrite {
namespace {

constexpr std::string_view kIndex = "passes.txt";
constexpr std::string_view kHeading = "# Ferry's graph after each pass\n";

// Removes what the index lists. A file of that name that is no index is an
// error.
absl::Status RemoveEarlierDump(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(folder / kIndex, ignored))
    return absl::OkStatus();
  FERRY_ASSIGN_OR_RETURN(const Bytes index, MapFile(folder / kIndex));
  if (!index.view().starts_with(kHeading)) {
    return absl::AlreadyExistsError(
        absl::StrCat("cannot dump passes into ", folder.string(), ": its ",
                     kIndex, " is not from an earlier dump"));
  }
  for (const std::string_view line : absl::StrSplit(index.view(), '\n')) {
    const std::string_view name = line.substr(0, line.find(' '));
    if (name.ends_with(".txt") && name.find('/') == std::string_view::npos)
      std::filesystem::remove(folder / name, ignored);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PassDump> PassDump::Start(const std::string& folder,
                                         const Program& source) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    return absl::ErrnoToStatus(error.value(),
                               "cannot make the folder " + folder);
  FERRY_RETURN_IF_ERROR(RemoveEarlierDump(folder));
  PassDump dump(folder);
  FERRY_RETURN_IF_ERROR(dump.Add("source", /*changed=*/true, source));
  return dump;
}

absl::Status PassDump::Add(std::string_view pass, bool changed,
                           const Program& program) {
  // A user's pass may have any name.
  constexpr size_t kLongestStem = 100;
  std::string stem(pass.substr(0, kLongestStem));
  std::ranges::replace_if(
      stem, [](char c) { return !absl::ascii_isalnum(c); }, '-');
  const std::string name = absl::StrFormat("%02d-%s.txt", count_++, stem);
  size_t nodes = 0;
  Walk(program.graph, [&](const Node& node) {
    nodes += node.arg(0).tensor() == nullptr ? 1 : 0;
  });
  absl::StrAppendFormat(&index_, "%-34s %7d nodes%s\n", name, nodes,
                        changed ? "" : ", unchanged");
  FERRY_RETURN_IF_ERROR(Write(kIndex, absl::StrCat(kHeading, index_)));
  return Write(name, Print(program));
}

absl::Status PassDump::Write(std::string_view name,
                             std::string_view content) const {
  return WriteWholeFile(std::filesystem::path(folder_) / name, content);
}

}  // namespace ferry::rewrite
