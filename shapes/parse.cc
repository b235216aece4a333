#include "ferry/shapes/parse.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "ferry/shapes/atoms.h"

namespace ferry {
namespace {

constexpr int kMaxNesting = 200;

// Recursive descent, one method per level of precedence. The first failure
// empties the text, so every loop ends.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  bool failed() const { return failed_; }
  std::string_view rest() const { return text_; }

  Formula Disjunction() {
    Formula left = Conjunction();
    while (Accept("or"))
      left = As<Condition>(left) || As<Condition>(Conjunction());
    return left;
  }

 private:
  Formula Conjunction() {
    Formula left = Negation();
    while (Accept("and"))
      left = As<Condition>(left) && As<Condition>(Negation());
    return left;
  }

  Formula Negation() {
    if (Accept("not")) return !As<Condition>(Nested(&Parser::Negation));
    Formula left = Sum();
    using Relation = Condition (*)(const Expr&, const Expr&);
    constexpr std::pair<std::string_view, Relation> kRelations[] = {
        {"==", Eq}, {"!=", Ne}, {"<=", Le}, {">=", Ge}, {"<", Lt}, {">", Gt}};
    for (const auto& [token, relation] : kRelations) {
      if (Accept(token)) return relation(As<Expr>(left), As<Expr>(Sum()));
    }
    return left;
  }

  Formula Sum() {
    Formula left = Product();
    while (true) {
      if (Accept("+")) {
        left = As<Expr>(left) + As<Expr>(Product());
      } else if (Accept("-")) {
        left = As<Expr>(left) - As<Expr>(Product());
      } else {
        return left;
      }
    }
  }

  Formula Product() {
    Formula left = Signed();
    while (true) {
      if (Accept("*")) {
        left = As<Expr>(left) * As<Expr>(Signed());
      } else if (Accept("//")) {
        left = FloorDiv(As<Expr>(left), As<Expr>(Signed()));
      } else if (Accept("%")) {
        left = Mod(As<Expr>(left), As<Expr>(Signed()));
      } else {
        return left;
      }
    }
  }

  Formula Signed() {
    // The lowest integer is not the negation of any other.
    if (Accept("-9223372036854775808")) return Expr(INT64_MIN);
    if (Accept("-")) return -As<Expr>(Nested(&Parser::Signed));
    Formula base = Primary();
    if (!Accept("**")) return base;
    return Pow(As<Expr>(base), As<Expr>(Nested(&Parser::Signed)));
  }

  Formula Primary() {
    if (Accept("?")) return Expr::Invalid();
    if (Accept("(")) {
      Formula inner = Nested(&Parser::Disjunction);
      return Accept(")") ? inner : Fail();
    }
    text_ = absl::StripLeadingAsciiWhitespace(text_);
    const std::string_view word(
        text_.begin(), std::ranges::find_if_not(text_, IsNameCharacter));
    text_.remove_prefix(word.size());
    if (word.empty()) return Fail();
    if (absl::ascii_isdigit(word[0])) {
      int64_t value = 0;
      return absl::SimpleAtoi(word, &value) ? Expr(value) : Fail();
    }
    if (word == "True" || word == "False") return Condition(word == "True");
    if (!text_.starts_with('(')) return Expr::Symbol(word);
    return Function(absl::AsciiStrToLower(word));
  }

  Formula Function(std::string_view name) {
    std::vector<Expr> args;
    text_.remove_prefix(1);
    do {
      args.push_back(As<Expr>(Nested(&Parser::Sum)));
    } while (Accept(","));
    if (!Accept(")")) return Fail();
    if (name == "min") return Apply(Atom::Kind::kMin, args);
    if (name == "max") return Apply(Atom::Kind::kMax, args);
    if (name == "broadcast") return Apply(Atom::Kind::kBroadcast, args);
    return Fail();
  }

  Formula Nested(Formula (Parser::*level)()) {
    if (++depth_ > kMaxNesting) return Fail();
    Formula inner = (this->*level)();
    --depth_;
    return inner;
  }

  bool Accept(std::string_view token) {
    std::string_view rest = absl::StripLeadingAsciiWhitespace(text_);
    if (!rest.starts_with(token)) return false;
    // A formula ends at a line break, so "% y" below it is no remainder.
    if (depth_ == 0 && text_.find('\n') < text_.size() - rest.size()) {
      return false;
    }
    rest.remove_prefix(token.size());
    if (IsNameCharacter(token.back()) && !rest.empty() &&
        IsNameCharacter(rest[0])) {
      return false;
    }
    text_ = rest;
    return true;
  }

  template <typename T>
  T As(const Formula& formula) {
    if (const T* value = std::get_if<T>(&formula)) return *value;
    Fail();
    return T();
  }

  Formula Fail() {
    failed_ = true;
    text_ = {};
    return Expr(0);
  }

  std::string_view text_;
  int depth_ = 0;
  bool failed_ = false;
};

template <typename T>
std::optional<T> ParseWhole(std::string_view text) {
  const std::optional<Formula> formula = ConsumeFormula(text);
  if (!formula || !std::holds_alternative<T>(*formula) ||
      !absl::StripAsciiWhitespace(text).empty()) {
    return std::nullopt;
  }
  return std::get<T>(*formula);
}

}  // namespace

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
}

std::optional<Formula> ConsumeFormula(std::string_view& text) {
  Parser parser(absl::StripLeadingAsciiWhitespace(text));
  Formula formula = parser.Disjunction();
  if (parser.failed()) return std::nullopt;
  text = parser.rest();
  return formula;
}

std::optional<Expr> ParseExpr(std::string_view text) {
  return ParseWhole<Expr>(text);
}

std::optional<Condition> ParseCond(std::string_view text) {
  return ParseWhole<Condition>(text);
}

}  // namespace ferry
