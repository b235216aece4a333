#include "ferry/core/frontends/torchscript/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace ferry::torchscript {
namespace {

using TokenKind = Token::Kind;

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

size_t NumberLength(std::string_view text) {
  size_t end = 1;
  while (end < text.size() &&
         (IsWordCharacter(text[end]) || text[end] == '.' ||
          (text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+')))) {
    ++end;
  }
  return end;
}

size_t StringLength(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return end < text.size() && text[end] == text[0] ? end + 1 : end;
}

Token NextToken(std::string_view code, size_t offset) {
  const std::string_view rest = code.substr(offset);
  const auto token = [&](TokenKind kind, size_t length) {
    return Token{kind, rest.substr(0, length), offset};
  };
  if (absl::ascii_isdigit(rest[0])) {
    return token(TokenKind::kNumber, NumberLength(rest));
  }
  if (IsWordCharacter(rest[0])) {
    return token(
        TokenKind::kName,
        std::ranges::find_if_not(rest, IsWordCharacter) - rest.begin());
  }
  if (rest[0] == '"' || rest[0] == '\'') {
    return token(TokenKind::kString, StringLength(rest));
  }
  return token(TokenKind::kSymbol, rest.starts_with("->") ? 2 : 1);
}

}  // namespace

std::vector<Token> Tokenize(std::string_view code) {
  std::vector<Token> tokens;
  std::vector<size_t> indents = {0};
  size_t at = 0, line_start = 0;
  int64_t brackets = 0;
  bool in_line = false;
  const auto mark = [&](TokenKind kind) { tokens.push_back({kind, {}, at}); };
  const auto indent_to = [&](size_t column) {
    for (; column < indents.back(); indents.pop_back())
      mark(TokenKind::kDedent);
    if (column == indents.back()) return;
    indents.push_back(column);
    mark(TokenKind::kIndent);
  };
  while (at < code.size()) {
    const char c = code[at];
    if (c == '#') {
      at = std::min(code.find('\n', at), code.size());
    } else if (c == '\n' && brackets == 0) {
      if (in_line) mark(TokenKind::kNewline);
      in_line = false;
      line_start = ++at;
    } else if (absl::ascii_isspace(c)) {
      ++at;
    } else {
      if (!in_line) indent_to(at - line_start);
      in_line = true;
      if (c == '(' || c == '[' || c == '{') ++brackets;
      if ((c == ')' || c == ']' || c == '}') && brackets > 0) --brackets;
      at += tokens.emplace_back(NextToken(code, at)).text.size();
    }
  }
  if (in_line) mark(TokenKind::kNewline);
  indent_to(0);
  mark(TokenKind::kEnd);
  return tokens;
}

std::optional<std::string> Unquote(std::string_view token) {
  std::string text;
  if (token.size() < 2 || token.back() != token.front() ||
      !absl::CUnescape(token.substr(1, token.size() - 2), &text)) {
    return std::nullopt;
  }
  return text;
}

}  // namespace ferry::torchscript
