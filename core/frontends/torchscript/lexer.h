#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEXER_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::torchscript {

struct Token {
  enum class Kind : uint8_t {
    kName,
    kNumber,
    kString,  // With its quotes.
    kSymbol,  // `->`, or any other single character.
    kNewline,
    kIndent,
    kDedent,
    kEnd,
  };

  Kind kind = Kind::kEnd;
  std::string_view text;
  size_t offset = 0;
};

// Splits Python-like code into tokens, of which the last is kEnd. It never
// fails: what makes no sense is left for the parser to report.
std::vector<Token> Tokenize(std::string_view code);

// The contents of a string token; nothing if it is not closed.
std::optional<std::string> Unquote(std::string_view token);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEXER_H_
