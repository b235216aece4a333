#ifndef FERRY_CORE_IR_SCANNER_H_
#define FERRY_CORE_IR_SCANNER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ferry/shapes/parse.h"

namespace ferry {

// Whether `c` can be part of a name without quotes.
bool IsWordCharacter(char c);

// The tokens of the IR's text form. White space and `#` comments are skipped.
// The first error sticks, and moves to the end of the text so that loops stop.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : whole_(text), rest_(text) {}

  bool ok() const { return error_.empty(); }
  // "line 3: expected ')' before ...".
  const std::string& error() const { return error_; }
  void Fail(std::string_view message);

  bool AtEnd();
  bool Peek(std::string_view token);
  bool Accept(std::string_view token);
  void Expect(std::string_view token);

  // Empty if no word follows.
  std::string_view PeekWord();
  // A word, or a quoted string.
  std::string Name();
  std::string String();
  int64_t Integer();
  // Reads a number with a point or an exponent, inf or nan, if one follows.
  std::optional<double> AcceptReal();
  Formula ReadFormula();
  // Reads `name=` if that follows.
  std::optional<std::string> AcceptKeyword();

  // Calls `item` for each comma-separated item, up to and including `close`.
  template <typename Item>
  void List(std::string_view close, const Item& item) {
    if (++depth_ > kMaxNesting) Fail("brackets nest too deeply");
    while (ok() && !Accept(close)) {
      item();
      if (!Peek(close)) Expect(",");
    }
    --depth_;
  }

  static constexpr int kMaxNesting = 100;

 private:
  void SkipSpace();
  void Expected(std::string_view what);

  std::string_view whole_;
  std::string_view rest_;
  std::string error_;
  int depth_ = 0;
};

}  // namespace ferry

#endif  // FERRY_CORE_IR_SCANNER_H_
