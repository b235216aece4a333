#include "ferry/core/frontends/torchscript/text.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/columns.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// These give a string, which is unknown unless a rule below computes it.
constexpr std::string_view kGivingText[] = {
    "__getitem__", "capitalize",    "center", "expandtabs", "ljust",
    "lower",       "lstrip",        "mul",    "replace",    "rjust",
    "rstrip",      "percentFormat", "slice",  "strip",      "swapcase",
    "title",       "upper",         "zfill"};

std::string LiteralToText(const Arg& number) {
  if (number.kind() == Arg::Kind::kBool)
    return number == Arg(true) ? "True" : "False";
  if (number.AsInt()) return absl::StrCat(*number.AsInt());
  const double real = number.AsDouble().value_or(0);
  return real == std::floor(real) && std::abs(real) < 0x1p63
             ? absl::StrCat(static_cast<int64_t>(real), ".")
             : absl::StrFormat("%.17g", real);
}

class TextBuilder {
 public:
  explicit TextBuilder(Machine& machine) : machine_(machine) {}

  void Add(std::string_view text) {
    if (machine_.CountSteps(1 + std::ssize(text))) literal_ += text;
  }

  void Add(const Datum& datum, int depth = 0) {
    if (datum.kind == Kind::kString) return Add(datum.arg.text());
    if (datum.is_none()) return Add("None");
    if (datum.kind == Kind::kText) {
      for (const Arg& piece : datum.arg.items()) AddPiece(piece);
    } else if (datum.is_number() && datum.arg.value() == nullptr) {
      Add(LiteralToText(datum.arg));
    } else if (datum.is_number() &&
               machine_.builder().TypeOf(datum.arg).dtype == DType::kI64) {
      AddPiece(datum.arg);
    } else if (datum.is_sequence() && datum.container->type.empty() &&
               datum.container->entries.state != Entries::State::kStale &&
               depth <= kMaxNesting) {
      const std::vector<Datum>& items = datum.container->entries.items;
      const bool list = datum.kind == Kind::kList;
      Add(list ? "[" : "(");
      AddAll(items, Datum::String(", "), depth + 1);
      Add(list ? "]" : items.size() == 1 ? ",)" : ")");
    } else {
      AddPiece({});
    }
  }

  void AddAll(const std::vector<Datum>& items, const Datum& separator,
              int depth = 0) {
    for (size_t i = 0; i < items.size() && machine_.ok(); ++i) {
      if (i > 0) Add(separator);
      Add(items[i], depth);
    }
  }

  Datum Finish() && {
    if (pieces_.empty()) return Datum::String(literal_);
    pieces_.emplace_back(literal_);
    return {Kind::kText, std::move(pieces_)};
  }

 private:
  void AddPiece(const Arg& piece) {
    if (piece.kind() == Arg::Kind::kString) return Add(piece.text());
    if (!machine_.CountSteps(10)) return;
    pieces_.emplace_back(std::exchange(literal_, {}));
    pieces_.push_back(piece);
  }

  Machine& machine_;
  std::vector<Arg> pieces_;
  std::string literal_;  // What follows the last piece.
};

Datum Format(Machine& machine, const Arguments& args) {
  // A `{}` may hide in what is unknown.
  if (args[0].kind == Kind::kText) return Datum::UnknownText();
  TextBuilder text(machine);
  size_t next = 0;
  for (const std::string_view part : absl::StrSplit(args[0].arg.text(), "{}")) {
    if (next++ > 0) text.Add(args[next - 1]);
    text.Add(part);
  }
  return std::move(text).Finish();
}

// Computes `%s`, and `%d` of an integer.
Datum PercentFormat(Machine& machine, const Arguments& args) {
  TextBuilder text(machine);
  size_t next = 0;
  for (const std::string_view part : absl::StrSplit(args[0].arg.text(), '%')) {
    if (next++ == 0) {
      text.Add(part);
      continue;
    }
    const Datum& value = args[next - 1];
    const bool integer =
        value.is_number() &&
        machine.builder().TypeOf(value.arg).dtype == DType::kI64;
    if (!part.starts_with('s') && !(integer && part.starts_with('d')))
      return Datum::UnknownText();
    text.Add(value);
    text.Add(part.substr(1));
  }
  return std::move(text).Finish();
}

Datum JoinTexts(Machine& machine, const std::vector<Datum>& items,
                const Datum& separator) {
  TextBuilder text(machine);
  text.AddAll(items, separator);
  return std::move(text).Finish();
}

std::optional<Datum> CallOnLiterals(Machine& machine, std::string_view name,
                                    const Arguments& args) {
  const std::string_view text = args[0].arg.text(), other = args[1].arg.text();
  machine.CountSteps((std::ssize(text) + std::ssize(other)) / 8);
  if (name == "len") return Datum::Number(text.size());
  if (name == "lower") return Datum::String(absl::AsciiStrToLower(text));
  if (name == "upper") return Datum::String(absl::AsciiStrToUpper(text));
  // Of a device such as cuda:1.
  if (name == "type") return Datum::String(text.substr(0, text.find(':')));
  if (args.size() != 2 || args[1].kind != Kind::kString) return std::nullopt;
  if (name == "startswith") return Datum::Number(text.starts_with(other));
  if (name == "endswith") return Datum::Number(text.ends_with(other));
  if (name == "find")
    return Datum::Number(static_cast<int64_t>(text.find(other)));
  return std::nullopt;
}

// Cuts text into runs of digits and runs of other characters. An integer known
// only at run time is one run, so it must have no sign and touch no digit.
std::optional<std::vector<Arg>> Tokens(Machine& machine, const Datum& text) {
  std::vector<Arg> tokens;
  bool after_digit = false;
  for (const Arg& piece :
       text.kind == Kind::kText ? text.arg.items() : std::span(&text.arg, 1)) {
    if (piece.kind() != Arg::Kind::kString) {
      const Arg integer = machine.builder().Inferred(piece).value_or(Arg());
      if (after_digit || integer.kind() != Arg::Kind::kInt ||
          !machine.builder().sizes().Proves(Ge(integer.expr(), 0))) {
        return std::nullopt;
      }
      tokens.push_back(piece);
      after_digit = true;
    }
    for (std::string_view rest = piece.text();
         !rest.empty() && machine.CountSteps(1);) {
      const bool digit = absl::ascii_isdigit(rest[0]);
      if (digit && after_digit) return std::nullopt;
      const auto end = std::ranges::find_if(
          rest, [&](char c) { return absl::ascii_isdigit(c) != digit; });
      const std::string_view token(rest.begin(), end);
      int64_t integer = 0;
      // "007" is not the text of any integer.
      const bool is_integer = digit && absl::SimpleAtoi(token, &integer) &&
                              absl::StrCat(integer) == token;
      tokens.push_back(is_integer ? Arg(integer) : Arg(token));
      rest.remove_prefix(token.size());
      after_digit = digit;
    }
  }
  return tokens;
}

}  // namespace

Datum ToText(Machine& machine, const Datum& datum) {
  return JoinTexts(machine, {datum}, {});
}

std::string ForMessage(Machine& machine, const Datum& datum) {
  std::string message;
  ToText(machine, datum).arg.ForEachLeaf([&](const Arg& piece) {
    message += piece.kind() == Arg::Kind::kString ? piece.text() : "?";
  });
  return message;
}

Arg TextsEqual(Machine& machine, const Datum& a, const Datum& b) {
  if (a.kind == Kind::kString && b.kind == Kind::kString) return a == b;
  const auto left = Tokens(machine, a), right = Tokens(machine, b);
  if (!left || !right)
    return machine.Unsupported("comparing text that is only known at run time")
        .arg;
  if (left->size() != right->size()) return false;
  Arg equal = true;
  for (size_t i = 0; i < left->size() && machine.ok(); ++i) {
    const Arg &x = (*left)[i], &y = (*right)[i];
    if (x == y) continue;
    if (x.kind() == Arg::Kind::kString || y.kind() == Arg::Kind::kString)
      return false;
    equal = machine.Emit("python::and_",
                         {equal, machine.Emit("python::eq", {x, y})});
  }
  return equal;
}

// An integer stands for itself, and each other character for a negative one.
Arg TextCode(Machine& machine, const Datum& text) {
  const std::optional<std::vector<Arg>> tokens = Tokens(machine, text);
  if (!tokens)
    return machine
        .Unsupported("a dict's key of text that is only known at run time")
        .arg;
  std::vector<Arg> pieces, literals;
  int64_t length = 0;
  const auto flush = [&] {
    length += std::ssize(literals);
    pieces.push_back(
        TensorOfNumbers(machine, std::exchange(literals, {}), DType::kI64));
  };
  for (const Arg& token : *tokens) {
    for (const unsigned char letter : token.text())
      literals.emplace_back(-2 - letter);
    if (token.kind() == Arg::Kind::kString) continue;
    if (token.value() != nullptr && !literals.empty()) flush();
    literals.push_back(token);
    if (token.value() != nullptr) flush();
  }
  if (length + std::ssize(literals) > kTextCodeLength) {
    return machine
        .Unsupported(absl::StrCat(
            "a key of more than ", kTextCodeLength,
            " characters, in a dict whose keys are only known at run time,"))
        .arg;
  }
  literals.resize(kTextCodeLength - length, -1);
  flush();
  return machine.Emit("aten::cat", {pieces, 0});
}

std::optional<Datum> CallOnText(Machine& machine, std::string_view name,
                                const Arguments& args) {
  if (name == "str") return ToText(machine, args[0]);
  if (name == "mul" && args[1].is_text()) return Datum::UnknownText();
  if (!args[0].is_text()) return std::nullopt;
  if (name == "format") return Format(machine, args);
  if (name == "add")
    return JoinTexts(machine, args.positional, Datum::String(""));
  if (name == "join")
    return JoinTexts(machine, machine.Items(args[1]), args[0]);
  if (args[0].kind == Kind::kString) {
    if (name == "percentFormat") return PercentFormat(machine, args);
    if (std::optional<Datum> result = CallOnLiterals(machine, name, args))
      return result;
  }
  if (std::ranges::count(kGivingText, name) > 0) return Datum::UnknownText();
  if (args[0].kind == Kind::kText && name != "eq" && name != "ne") {
    return machine.Unsupported(absl::StrCat(name, " of ", args[0].Describe()));
  }
  return std::nullopt;
}

}  // namespace ferry::torchscript
