#include "ferry/core/base/text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace ferry {

std::string Counted(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

}  // namespace ferry
