#include "ferry/core/ir/scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace ferry {

bool IsWordCharacter(char c) { return c == '.' || IsNameCharacter(c); }

void Scanner::Fail(std::string_view message) {
  if (!ok()) return;
  const auto line = 1 + std::count(whole_.begin(), rest_.begin(), '\n');
  error_ = absl::StrCat("line ", line, ": ", message);
  rest_ = whole_.substr(whole_.size());
}

void Scanner::Expected(std::string_view what) {
  const std::string_view next = rest_.substr(0, rest_.find_first_of("\r\n"));
  Fail(absl::StrCat("expected ", what,
                    rest_.empty()
                        ? " at the end"
                        : absl::StrCat(" before '", next.substr(0, 30), "'")));
}

void Scanner::SkipSpace() {
  rest_ = absl::StripLeadingAsciiWhitespace(rest_);
  while (rest_.starts_with('#')) {
    rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
  }
}

bool Scanner::AtEnd() {
  SkipSpace();
  return rest_.empty();
}

bool Scanner::Peek(std::string_view token) {
  SkipSpace();
  return IsNameCharacter(token[0]) ? PeekWord() == token
                                   : rest_.starts_with(token);
}

bool Scanner::Accept(std::string_view token) {
  if (!Peek(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Accept(token)) Expected(absl::StrCat("'", token, "'"));
}

std::string_view Scanner::PeekWord() {
  SkipSpace();
  return {rest_.begin(), std::ranges::find_if_not(rest_, IsWordCharacter)};
}

std::string Scanner::Name() {
  if (Peek("\"")) return String();
  const std::string_view word = PeekWord();
  rest_.remove_prefix(word.size());
  if (word.empty()) Expected("a name");
  return std::string(word);
}

std::string Scanner::String() {
  Expect("\"");
  size_t end = 0;
  while (end < rest_.size() && rest_[end] != '"') {
    end += rest_[end] == '\\' ? 2 : 1;
  }
  std::string text;
  if (end >= rest_.size() || !absl::CUnescape(rest_.substr(0, end), &text)) {
    Fail("a string is not closed, or has a bad escape");
    return "";
  }
  rest_.remove_prefix(end + 1);
  return text;
}

int64_t Scanner::Integer() {
  SkipSpace();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error == std::errc()) {
    rest_ = {end, rest_.end()};
  } else {
    Expected("an integer");
  }
  return value;
}

std::optional<double> Scanner::AcceptReal() {
  SkipSpace();
  double value = 0;
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  const std::string_view number(rest_.begin(), end);
  if (error != std::errc() ||
      number.find_first_not_of("-0123456789") == std::string_view::npos ||
      (end != rest_.end() && IsNameCharacter(*end))) {
    return std::nullopt;
  }
  rest_.remove_prefix(number.size());
  return value;
}

Formula Scanner::ReadFormula() {
  SkipSpace();
  const std::optional<Formula> formula = ConsumeFormula(rest_);
  if (!formula) Expected("an argument or a size");
  return formula.value_or(Expr(0));
}

std::optional<std::string> Scanner::AcceptKeyword() {
  if (PeekWord().empty() && !Peek("\"")) return std::nullopt;
  const std::string_view start = rest_;
  std::string name = Name();
  if (!Peek("==") && Accept("=")) return name;
  if (ok()) rest_ = start;
  return std::nullopt;
}

}  // namespace ferry
