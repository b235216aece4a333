// Prints expressions and conditions in Python syntax.
#include <ostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/shapes/cond.h"
#include "ferry/shapes/expr.h"

namespace ferry {
namespace {

bool IsInfix(const Atom& atom) {
  return atom.kind == Atom::Kind::kFloorDiv || atom.kind == Atom::Kind::kMod;
}

std::string Operand(const Expr& expr) {
  const Atom* atom = expr.AsAtom();
  const bool bare = expr.is_constant() || (atom != nullptr && !IsInfix(*atom));
  return bare ? expr.ToString() : absl::StrCat("(", expr, ")");
}

std::string FormatAtom(const Atom& atom) {
  if (atom.kind == Atom::Kind::kSymbol) return atom.name;
  if (atom.kind == Atom::Kind::kInvalid) return "?";
  if (IsInfix(atom)) {
    return absl::StrCat(Operand(atom.args[0]),
                        atom.kind == Atom::Kind::kMod ? " % " : " // ",
                        Operand(atom.args[1]));
  }
  std::string text = atom.kind == Atom::Kind::kMin   ? "min"
                     : atom.kind == Atom::Kind::kMax ? "max"
                                                     : "broadcast";
  for (const Expr& arg : atom.args) {
    absl::StrAppend(&text, &arg == atom.args.data() ? "(" : ", ", arg);
  }
  return text + ")";
}

// The term without its sign.
std::string FormatMagnitude(const Term& term, bool leads) {
  const int64_t magnitude = std::abs(term.coefficient);
  // A leading minus would bind tighter than // and %.
  const bool alone = magnitude == 1 && term.factors.size() == 1 &&
                     !(leads && term.coefficient < 0);
  std::string text = magnitude == 1 ? "" : absl::StrCat(magnitude);
  for (const AtomPtr& atom : term.factors) {
    absl::StrAppend(&text, text.empty() ? "" : "*",
                    alone ? FormatAtom(*atom) : Operand(Expr::FromAtom(atom)));
  }
  return text;
}

}  // namespace

std::string Expr::ToString() const {
  if (is_constant()) return absl::StrCat(offset_);
  std::string text;
  for (const Term& term : terms()) {
    const bool leads = text.empty(), negative = term.coefficient < 0;
    const char* const plus = leads ? "" : " + ";
    const char* const minus = leads ? "-" : " - ";
    absl::StrAppend(&text, negative ? minus : plus,
                    FormatMagnitude(term, leads));
  }
  if (offset_ != 0) {
    absl::StrAppend(&text, offset_ < 0 ? " - " : " + ", std::abs(offset_));
  }
  return text;
}

std::string Condition::ToString() const {
  if (const std::optional<bool> value = AsBool()) {
    return *value ? "True" : "False";
  }
  if (!is_test()) {
    std::string text;
    for (const Condition& part : parts_) {
      if (!text.empty()) text += kind_ == Kind::kAnd ? " and " : " or ";
      text += part.is_test() ? part.ToString() : absl::StrCat("(", part, ")");
    }
    return text;
  }
  // Negative terms go to the right, as a person would write them.
  std::vector<Term> positive;
  for (const Term& term : expr_.terms()) {
    if (term.coefficient > 0) positive.push_back(term);
  }
  if (positive.empty()) {
    return absl::StrCat(expr_.offset() - expr_, " <= ", expr_.offset());
  }
  const Expr left = Expr::FromTerms(positive);
  const char* const relation = kind_ == Kind::kZero      ? " == "
                               : kind_ == Kind::kNonZero ? " != "
                                                         : " >= ";
  return absl::StrCat(left, relation, left.valid() ? left - expr_ : Expr(0));
}

std::ostream& operator<<(std::ostream& out, const Expr& expr) {
  return out << expr.ToString();
}

std::ostream& operator<<(std::ostream& out, const Condition& cond) {
  return out << cond.ToString();
}

}  // namespace ferry
