#include "ferry/core/frontends/torchscript/syntax.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/lexer.h"

namespace ferry::torchscript {
namespace {

using ExpressionKind = Expression::Kind;
using enum Token::Kind;

// An `elif` chain nests once for each case.
constexpr int kMaxDepth = 300;
// Of calls, subscripts and attributes, without brackets between them.
constexpr int kMaxSuffixes = 8;
// Each error costs a pass over the text, to find its line.
constexpr int kMaxUnreadFunctions = 100;

// After an error it sees only the end of the file, so that every loop stops.
class Parser {
 public:
  Parser(std::string_view text, std::string_view file)
      : text_(text), file_(file), tokens_(Tokenize(text)) {}

  absl::StatusOr<Code> ParseFile() {
    Code code;
    while (Peek().kind != kEnd) {
      if (Accept("class")) {
        const std::string name = Name();
        code.classes[name] = ParseClass();
      } else if (Accept("def")) {
        AddFunction(code.functions);
      } else if (Accept("op_version_set") || Accept("import")) {
        while (Peek().kind != kEnd && !Accept(kNewline)) ++at_;
      } else {
        Unexpected();
      }
    }
    if (!status_.ok()) return status_;
    return code;
  }

 private:
  Class ParseClass() {
    Class type;
    if (Accept("(")) {
      type.base = Name();
      Expect(")");
    }
    ParseIndented([&] {
      if (Accept("def")) return AddFunction(type.methods);
      if (!Accept("pass")) ParseMember(type);
      Expect(kNewline);
    });
    return type;
  }

  void ParseMember(Class& type) {
    const Expression target = ParseExpression();
    if (target.kind == ExpressionKind::kSubscript &&
        target.operands.size() == 2) {
      // __annotations__["0"] = Type, for a name that is no identifier.
      Expect("=");
      type.fields.push_back(
          {std::string(target.operands[1].literal.text()), ParseExpression()});
      return;
    }
    if (Accept(":")) type.fields.push_back({target.name, ParseExpression()});
    if (Accept("=")) type.constants[target.name] = ParseExpression();
  }

  void AddFunction(ByName<Function>& functions) {
    Function function = {.name = Name()};
    if (!status_.ok()) return;
    const size_t start = at_;
    Expect("(");
    ParseItems(")", [&] {
      Function::Parameter parameter = {.name = Name()};
      if (Accept(":")) parameter.type = ParseExpression();
      if (Accept("=")) parameter.fallback = ParseExpression();
      function.parameters.push_back(std::move(parameter));
    });
    if (Accept("->")) ParseExpression();
    for (const Function::Parameter& parameter : function.parameters) {
      slots_[parameter.name] = last_uses_.size();
      last_uses_.push_back(0);
    }
    function.result = ParseBody(function.body);
    function.last_uses = std::exchange(last_uses_, {});
    slots_.clear();
    if (!status_.ok() && ++unread_ < kMaxUnreadFunctions) {
      SkipFunction(start, function);
    }
    const std::string name = function.name;
    functions[name] = std::move(function);
  }

  // Leaves the error with the function, and goes on after it.
  void SkipFunction(size_t start, Function& function) {
    int64_t level = 0;
    for (size_t i = start; tokens_[i].kind != kEnd; ++i) {
      if (tokens_[i].kind == kIndent) ++level;
      if (tokens_[i].kind != kDedent || --level != 0) continue;
      at_ = i + 1;
      function.status = std::exchange(status_, {});
      return;
    }
  }

  // Gives what the body returns.
  Expression ParseBody(std::vector<Statement>& body) {
    std::optional<Expression> result;
    ParseIndented([&] {
      if (result) return Unexpected();
      if (!Accept("return")) return ParseStatement(body);
      result = Peek().kind == kNewline ? Expression() : ParseExpressions();
      Expect(kNewline);
    });
    return result ? *std::move(result) : Expression();
  }

  std::vector<Statement> ParseBlock() {
    std::vector<Statement> block;
    ParseIndented([&] { ParseStatement(block); });
    return block;
  }

  template <typename Action>
  void ParseIndented(const Action& parse_line) {
    Descend();
    Expect(":");
    Expect(kNewline);
    if (Accept(kIndent)) {
      while (Peek().kind != kEnd && !Accept(kDedent)) parse_line();
    }
    --depth_;
  }

  void ParseStatement(std::vector<Statement>& block) {
    Statement statement = {.first_slot = last_uses_.size()};
    if (Accept("pass")) return Expect(kNewline);
    if (Accept("if")) {
      statement.kind = Statement::Kind::kIf;
      statement.value = ParseExpression();
      statement.body = ParseBlock();
      if (Accept("else")) statement.otherwise = ParseBlock();
    } else if (Accept("while")) {
      statement.kind = Statement::Kind::kWhile;
      statement.value = ParseExpression();
      statement.body = ParseBlock();
    } else if (Accept("for")) {
      statement.kind = Statement::Kind::kFor;
      statement.target = Assigned(ParseExpression());
      for (const std::string_view word : {"in", "range", "("}) Expect(word);
      statement.value = ParseExpression();
      Expect(")");
      statement.body = ParseBlock();
    } else if (Accept("with")) {
      statement.kind = Statement::Kind::kWith;
      statement.value = ParseExpression();
      if (Accept("as")) statement.target = Assigned(ParseExpression());
      statement.body = ParseBlock();
    } else if (Accept("def")) {
      // The closure of a fork. Running it here is one valid order.
      const std::string name = Name();
      Expect("(");
      Expect(")");
      statement.kind = Statement::Kind::kAssign;
      statement.value = ParseBody(block);
      statement.target =
          Assigned({.kind = ExpressionKind::kGlobal, .name = name});
    } else {
      ParseSimple(statement);
    }
    statement.end_slot = last_uses_.size();
    statement.end_offset = Peek().offset;
    block.push_back(std::move(statement));
  }

  void ParseSimple(Statement& statement) {
    for (const std::string_view word : {"return", "break", "continue", "try"}) {
      if (Peek().text == word) Unexpected();
    }
    statement.value = ParseExpressions();
    if (Accept(":")) ParseExpression();
    if (Accept("=")) {
      Expression target = std::exchange(statement.value, ParseExpressions());
      statement.kind = Statement::Kind::kAssign;
      statement.target = Assigned(std::move(target));
    }
    Expect(kNewline);
  }

  // Makes each new name in `target` a local variable.
  Expression Assigned(Expression target) {
    if (target.kind == ExpressionKind::kTuple) {
      for (Expression& item : target.operands) item = Assigned(std::move(item));
    } else if (target.kind == ExpressionKind::kGlobal) {
      const auto [entry, added] =
          slots_.try_emplace(target.name, last_uses_.size());
      if (added) last_uses_.push_back(0);
      target.kind = ExpressionKind::kLocal;
      target.slot = entry->second;
    } else if (target.kind != ExpressionKind::kLocal &&
               target.kind != ExpressionKind::kAttribute) {
      Fail("an assignment to this target", target.offset);
    }
    return target;
  }

  // One expression, or a tuple without brackets.
  Expression ParseExpressions() {
    Expression first = ParseExpression();
    if (Peek().text != ",") return first;
    Expression tuple = {.kind = ExpressionKind::kTuple, .offset = first.offset};
    tuple.operands.push_back(std::move(first));
    while (Accept(",") && Peek().text != "=" && Peek().kind != kNewline) {
      tuple.operands.push_back(ParseExpression());
    }
    return tuple;
  }

  Expression ParseExpression() {
    Descend();
    Expression result = ParseAtom();
    int suffixes = 0;
    const auto wrap = [&](ExpressionKind kind) {
      if (++suffixes > kMaxSuffixes) Fail("a chain this long", Peek().offset);
      Expression wrapper = {.kind = kind, .offset = result.offset};
      wrapper.operands.push_back(std::move(result));
      result = std::move(wrapper);
    };
    while (true) {
      if (Accept(".")) {
        if (result.kind != ExpressionKind::kGlobal)
          wrap(ExpressionKind::kAttribute);
        absl::StrAppend(&result.name, result.name.empty() ? "" : ".", Name());
      } else if (Accept("[")) {
        wrap(ExpressionKind::kSubscript);
        ParseItems("]", [&] { result.operands.push_back(ParseExpression()); });
      } else if (Accept("(")) {
        wrap(ExpressionKind::kCall);
        ParseItems(")", [&] { result.operands.push_back(ParseArgument()); });
      } else {
        --depth_;
        return result;
      }
    }
  }

  Expression ParseArgument() {
    if (Peek().kind != kName || tokens_[at_ + 1].text != "=") {
      return ParseExpression();
    }
    const std::string keyword = Name();
    Expect("=");
    Expression argument = ParseExpression();
    argument.keyword = keyword;
    return argument;
  }

  Expression ParseAtom() {
    Expression atom = {.offset = Peek().offset};
    const auto add = [&] { atom.operands.push_back(ParseExpression()); };
    if (Accept("(")) {
      atom.kind = ExpressionKind::kTuple;
      const bool comma = ParseItems(")", add);
      if (atom.operands.size() != 1 || comma) return atom;
      // The call that follows starts at the bracket.
      atom.operands[0].offset = atom.offset;
      return std::move(atom.operands[0]);
    }
    if (Accept("[")) {
      atom.kind = ExpressionKind::kList;
      ParseItems("]", add);
    } else if (Accept("{")) {
      atom.kind = ExpressionKind::kDict;
      ParseItems("}", [&] {
        add();
        Expect(":");
        add();
      });
    } else if (std::optional<Arg> literal = ParseLiteral()) {
      atom.literal = *std::move(literal);
    } else {
      atom.name = Name();
      const auto local = slots_.find(atom.name);
      atom.kind = local == slots_.end() ? ExpressionKind::kGlobal
                                        : ExpressionKind::kLocal;
      if (local != slots_.end()) {
        atom.slot = local->second;
        last_uses_[atom.slot] = atom.offset;
      }
    }
    return atom;
  }

  std::optional<Arg> ParseLiteral() {
    if (Accept("None")) return Arg();
    if (Accept("True")) return Arg(true);
    if (Accept("False")) return Arg(false);
    if (Peek().kind == kString) {
      const std::optional<std::string> text = Unquote(Peek().text);
      if (!text) Unexpected();
      Accept(kString);
      return Arg(text.value_or(""));
    }
    const bool negative = Accept("-");
    if (Peek().kind != kNumber && Peek().text != "inf" &&
        Peek().text != "nan") {
      if (negative) Unexpected();
      return std::nullopt;
    }
    const std::string text = absl::StrCat(negative ? "-" : "", Peek().text);
    int64_t integer = 0;
    double real = 0;
    const bool whole = std::ranges::all_of(Peek().text, absl::ascii_isdigit);
    if (whole ? !absl::SimpleAtoi(text, &integer)
              : !absl::SimpleAtod(text, &real)) {
      Unexpected();
    }
    ++at_;
    return whole ? Arg(integer) : Arg(real);
  }

  // Returns whether there was a comma.
  template <typename Action>
  bool ParseItems(std::string_view close, const Action& parse_item) {
    bool comma = false;
    while (Peek().kind != kEnd && Peek().text != close) {
      parse_item();
      if (!Accept(",")) break;
      comma = true;
    }
    Expect(close);
    return comma;
  }

  std::string Name() {
    std::string name(Peek().text);
    Expect(kName);
    return name;
  }

  const Token& Peek() const {
    return status_.ok() ? tokens_[at_] : tokens_.back();
  }
  bool Accept(std::string_view text) { return Advance(Peek().text == text); }
  bool Accept(Token::Kind kind) { return Advance(Peek().kind == kind); }
  bool Advance(bool matches) {
    at_ += matches ? 1 : 0;
    return matches;
  }
  template <typename What>
  void Expect(What what) {
    if (!Accept(what)) Unexpected();
  }

  void Descend() {
    if (++depth_ > kMaxDepth) Fail("nesting this deep", Peek().offset);
  }

  void Unexpected() {
    const Token& token = Peek();
    Fail(token.kind == kEnd       ? "the end of the file"
         : token.kind == kNewline ? "the end of the line"
         : token.text.empty()
             ? "this indentation"
             : "'" + absl::Utf8SafeCEscape(token.text.substr(0, 40)) + "'",
         token.offset);
  }

  void Fail(std::string_view what, size_t offset) {
    if (!status_.ok()) return;
    const std::string_view before = text_.substr(0, offset);
    std::string_view line = text_.substr(before.rfind('\n') + 1, 200);
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('\n')));
    status_ = absl::UnimplementedError(
        absl::StrCat(file_, ":", std::ranges::count(before, '\n') + 1,
                     ": unsupported syntax: ", what, "\n    ", line));
  }

  std::string_view text_, file_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  int unread_ = 0;
  absl::Status status_;
  // Of the function being read.
  absl::flat_hash_map<std::string, size_t> slots_;
  std::vector<size_t> last_uses_;
};

}  // namespace

DType DeclaredItemType(const Expression& type) {
  if (type.kind != Expression::Kind::kSubscript || type.operands.size() != 2 ||
      !type.operands[0].IsGlobal("List")) {
    return DType::kUnknown;
  }
  const Expression& item = type.operands[1];
  return item.IsGlobal("int")     ? DType::kI64
         : item.IsGlobal("float") ? DType::kF64
         : item.IsGlobal("bool")  ? DType::kBool
                                  : DType::kUnknown;
}

absl::StatusOr<Code> ParseCode(std::string_view text, std::string_view file) {
  return Parser(text, file).ParseFile();
}

}  // namespace ferry::torchscript
