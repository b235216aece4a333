#include "ferry/core/frontends/mxnet/json_text.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "ferry/core/base/text.h"

namespace ferry::mxnet {
namespace {

void AppendUtf8(uint32_t code, std::string& text) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeads[more] | code >> (6 * more));
  for (int i = more; i-- > 0;)
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

// Empty for a string that its line does not close.
std::string_view NextToken(std::string_view text) {
  constexpr std::string_view kDelimiters = "{}[],: \t\r\n";
  if (text[0] != '"') {
    return text.substr(0, std::max<size_t>(text.find_first_of(kDelimiters), 1));
  }
  for (size_t end = 1; end < text.size() && text[end] != '\n'; ++end) {
    if (text[end] == '"') return text.substr(0, end + 1);
    if (text[end] == '\\') ++end;
  }
  return {};
}

bool IsScalar(std::string_view token) {
  double number = 0;
  return token.starts_with('"') || token == "true" || token == "false" ||
         token == "null" || absl::SimpleAtod(token, &number);
}

}  // namespace

std::string AsUtf8(std::string_view content) {
  const bool little = content.starts_with("\xFF\xFE");
  if (!little && !content.starts_with("\xFE\xFF")) {
    return std::string(WithoutByteOrderMark(content));
  }
  const auto unit = [&](size_t at) {
    const auto byte = [&](size_t i) {
      return uint32_t{static_cast<uint8_t>(content[at + i])};
    };
    return little ? byte(0) | byte(1) << 8 : byte(1) | byte(0) << 8;
  };
  std::string text;
  for (size_t at = 2; at + 1 < content.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 3 < content.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    AppendUtf8(code, text);
  }
  return text;
}

JsonLines FindLines(std::string_view text) {
  enum class Wanted : uint8_t { kValue, kKey, kColon, kComma };
  JsonLines lines;
  std::string open;  // The closing brackets that are due.
  std::string_view top_key, previous;
  Wanted wanted = Wanted::kValue;
  while (!text.empty()) {
    if (absl::ascii_isspace(text[0])) {
      if (text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n")))
        ++lines.end;
      text.remove_prefix(1);
      continue;
    }
    const std::string_view token = NextToken(text);
    const bool empty = previous == "[" || previous == "{";
    if (!open.empty() && text[0] == open.back() &&
        (empty || wanted == Wanted::kComma)) {
      open.pop_back();
      wanted = Wanted::kComma;
    } else if (wanted == Wanted::kComma && token == "," && !open.empty()) {
      wanted = open.back() == '}' ? Wanted::kKey : Wanted::kValue;
    } else if (wanted == Wanted::kKey && token.starts_with('"')) {
      if (open.size() == 1) top_key = token;
      wanted = Wanted::kColon;
    } else if (wanted == Wanted::kColon && token == ":") {
      wanted = Wanted::kValue;
    } else if (wanted == Wanted::kValue && (token == "{" || token == "[")) {
      if (open.size() == 2 && top_key == "\"nodes\"")
        lines.nodes.push_back(lines.end);
      open += token == "{" ? '}' : ']';
      if (token == "{") wanted = Wanted::kKey;
    } else if (wanted == Wanted::kValue && IsScalar(token)) {
      wanted = Wanted::kComma;
    } else {
      break;
    }
    previous = token;
    text.remove_prefix(token.size());
  }
  return lines;
}

}  // namespace ferry::mxnet
