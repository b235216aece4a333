#include "ferry/core/base/text.h"

#include <iconv.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace ferry {

std::string Counted(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status longer(status.code(),
                      absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    longer.SetPayload(key, payload);
  });
  return longer;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

std::string AsUtf8(std::string_view content) {
  if (!content.starts_with("\xFF\xFE") && !content.starts_with("\xFE\xFF"))
    return std::string(WithoutByteOrderMark(content));
  std::string text(2 * content.size(), '\0');
  char *from = const_cast<char*>(content.data()), *to = text.data();
  size_t unread = content.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

}  // namespace ferry
