#include "ferry/core/io/wrappers.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace ferry {
namespace {

struct WrapperSignature {
  std::string_view kind;
  std::string_view magic;
  size_t offset = 0;
};

constexpr WrapperSignature kWrapperSignatures[] = {
    {"a gzip file", "\x1F\x8B\x08"},
    {"a bzip2 file", "1AY&SY", 4},
    {"an xz file", "\xFD\x37zXZ"},
    {"a Zstandard file", "\x28\xB5\x2F\xFD"},
    {"an LZ4 file", "\x04\x22\x4D\x18"},
    {"a 7-Zip archive", "7z\xBC\xAF"},
    {"a RAR archive", "Rar!\x1A"},
    {"a tar archive", "ustar", 257},
};

constexpr std::string_view kUnpackIt = "; unpack it first";

}  // namespace

bool IsFileManagerEntry(std::string_view name) {
  return name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

std::string DescribeWrapper(const Bytes& content, Endings endings) {
  const std::string_view text = content.view();
  if (ZipArchive::LooksLike(text)) {
    const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(content);
    return archive.ok() ? DescribeWrapper(*archive, endings) : "";
  }
  for (const auto& [kind, magic, offset] : kWrapperSignatures) {
    if (offset < text.size() && text.substr(offset).starts_with(magic))
      return absl::StrCat(kind, kUnpackIt);
  }
  return "";
}

std::string DescribeWrapper(const ZipArchive& archive, Endings endings) {
  constexpr size_t kMostNames = 4;
  std::vector<std::string_view> held;
  for (const std::string& name : archive.names()) {
    const auto matches = [&](std::string_view ending) {
      return absl::EndsWithIgnoreCase(name, ending);
    };
    if (!IsFileManagerEntry(name) && std::ranges::any_of(endings, matches))
      held.push_back(name);
  }
  if (held.empty()) return "";
  if (held.size() > kMostNames) {
    held.resize(kMostNames);
    held.back() = "...";
  }
  return absl::StrCat("a zip archive that holds ", absl::StrJoin(held, ", "),
                      kUnpackIt);
}

}  // namespace ferry
