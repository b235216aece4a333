#include "ferry/api/report/report.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(
      std::filesystem::path(path).extension().string());
}

}  // namespace

absl::Status Report::Ended(const absl::Status& with) {
  const bool differs =
      (verification && verification->outcome() == Outcome::kDiffers) ||
      (quantization && quantization->misses_budget());
  exit_code = with.ok() ? 0 : differs ? 3 : 1;
  return status = with;
}

absl::Status CheckReportPath(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".html" || extension == ".md" || extension == ".json")
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the name of a report must end in .html, .md or .json, unlike '", path,
      "'"));
}

absl::Status Report::Write(const std::string& path) const {
  FERRY_RETURN_IF_ERROR(CheckReportPath(path));
  const std::string extension = ExtensionOf(path);
  for (size_t i = 0; extension != ".json" && i < parts.size(); ++i) {
    const std::string part = std::filesystem::path(parts[i].output).stem();
    FERRY_RETURN_IF_ERROR(parts[i].Write(
        std::filesystem::path(path).replace_extension(part + extension)));
  }
  return WriteWholeFile(path, extension == ".html" ? ToHtml()
                              : extension == ".md" ? ToMarkdown()
                                                   : ToJson());
}

}  // namespace ferry
