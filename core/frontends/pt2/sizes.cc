#include "ferry/core/frontends/pt2/sizes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/pt2/srepr.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/shapes/atoms.h"
#include "ferry/shapes/parse.h"

namespace ferry::pt2 {
namespace {

// PyTorch traces every dynamic size as at least 2 and records that bound, yet
// runs the program at 0 and 1 as well.
constexpr int64_t kTracingMinimum = 2;

// For a size whose example is missing, 0 or 1.
constexpr int64_t kTypicalSize = 8;

// Whether it gives one size as a sum of others, as a mask's length is that of
// the cache and the new tokens together.
bool TiesSizes(const Condition& cond) {
  return cond.kind() == Condition::Kind::kZero &&
         cond.expr().terms().size() > 1 &&
         std::ranges::all_of(cond.expr().terms(), [](const Term& term) {
           return term.factors.size() == 1 &&
                  term.factors[0]->kind == Atom::Kind::kSymbol;
         });
}

// The outermost quotients, remainders, minima and maxima.
std::vector<Expr> FunctionsIn(const Expr& expr) {
  std::vector<Expr> functions;
  for (const Term& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (!atom->args.empty()) functions.push_back(Expr::FromAtom(atom));
    }
  }
  return functions;
}

}  // namespace

DType DTypeOfCode(const Json& code) {
  using enum DType;
  constexpr std::pair<int, DType> kCodes[] = {
      {1, kU8},        {2, kI8},      {3, kI16},     {4, kI32},
      {5, kI64},       {6, kF16},     {7, kF32},     {8, kF64},
      {10, kC64},      {11, kC128},   {12, kBool},   {13, kBF16},
      {28, kU16},      {29, kF8E4M3}, {30, kF8E5M2}, {31, kF8E4M3Uz},
      {32, kF8E5M2Uz}, {34, kU32},    {35, kU64}};
  const std::optional<int64_t> number = code.AsInt();
  for (const auto& [known, dtype] : kCodes) {
    if (number == known) return dtype;
  }
  return kUnknown;
}

void Sizes::DeclareOne(const std::string& symbol, std::string name,
                       const Expr& example, const Json& range) {
  const int64_t min =
      std::max<int64_t>(range["min_val"].AsInt().value_or(0), 0);
  const int64_t max = range["max_val"].AsInt().value_or(Range::kInfinity);
  // torch 2.6 writes "unbounded" as the largest integer but one.
  const Expr size = program_.sizes.AddSymbol(
      {.name = AsSizeName(std::move(name)),
       .range = {0, max >= Range::kInfinity - 1 || max < min ? Range::kInfinity
                                                             : max},
       .example = example.AsInt()});
  symbols_[symbol] = size;
  for (int64_t special = 0; special < std::min(min, kTracingMinimum); ++special)
    program_.guards.push_back(Ne(size, special));
  if (min > kTracingMinimum) minimums_.emplace(min, size);
}

absl::Status Sizes::Declare(const std::vector<Input>& inputs,
                            const Json& range_constraints) {
  // The second round is for symbols that occur only in sizes such as 2 * n + 1.
  for (const bool derived : {false, true}) {
    for (const Input& input : inputs) {
      for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
        const Json symbolic = input.sizes[axis]["as_expr"];
        if (!symbolic) continue;
        const Expr size = ParseSrepr(symbolic["expr_str"].text());
        std::vector<std::string> fresh;
        CollectSymbols(size, fresh);
        std::erase_if(fresh, [&](const std::string& name) {
          return symbols_.contains(name);
        });
        if (size.valid() && (fresh.empty() || (!derived && !size.AsSymbol())))
          continue;
        const auto at = [&](int64_t value) {
          return Substitute(
              size, [&](const std::string& name) -> std::optional<Expr> {
                if (!symbols_.contains(name)) return value;
                return program_.sizes.Example(symbols_[name]);
              });
        };
        if (fresh.size() != 1 || at(2) - at(1) != at(1) - at(0)) {
          return absl::UnimplementedError(
              absl::StrCat("the size of ", input.name, ":", axis,
                           " is not linear in one new symbol"));
        }
        const std::optional<int64_t> hint = symbolic["hint"]["as_int"].AsInt();
        if (hint && *hint < 0) {
          return absl::InvalidArgumentError(
              input.is_number
                  ? absl::StrCat("the example of ", input.name,
                                 " is negative, but PyTorch captures a dynamic "
                                 "integer as at least 0. Pass it as a tensor")
                  : absl::StrCat("the size of ", input.name, ":", axis,
                                 " has a negative example"));
        }
        DeclareOne(
            fresh[0],
            input.is_number ? input.name
                            : absl::StrCat(input.name, "_dim", axis,
                                           derived ? "_base" : ""),
            hint ? FloorDiv(*hint - at(0), at(1) - at(0)) : Expr::Invalid(),
            range_constraints[fresh[0]]);
      }
    }
  }
  return absl::OkStatus();
}

Expr Sizes::Renamed(const Expr& expr) const {
  return Substitute(expr, [&](const std::string& name) -> std::optional<Expr> {
    const auto found = symbols_.find(name);
    return found == symbols_.end() ? Expr::Invalid() : found->second;
  });
}

Expr Sizes::SizeOf(const Json& size) {
  const auto [kind, payload] = size.tagged();
  if (kind == "as_int")
    return payload.AsInt() >= 0 ? *payload.AsInt() : Expr::Invalid();
  const auto [entry, added] = parsed_.try_emplace(payload["expr_str"].text());
  if (added) entry->second = Renamed(ParseSrepr(entry->first));
  return entry->second;
}

Type Sizes::TypeOf(const Json& tensor_meta) {
  Type type = {DTypeOfCode(tensor_meta["dtype"])};
  for (const Json& size : tensor_meta["sizes"].items())
    type.shape.push_back(SizeOf(size));
  return type;
}

Expr Sizes::ConsumeInputSize(std::string_view& code) const {
  constexpr std::string_view kCall = ".size()[";
  const size_t call = code.find(kCall), close = code.find(']', call);
  if (close == std::string_view::npos) return Expr::Invalid();
  // L['past'][0].keys is the input past.0.keys.
  std::string path;
  for (const char c : code.substr(2, call - 2)) {
    if (c != '\'' && c != ']') path += c == '[' ? '.' : c;
  }
  int axis = 0;
  const bool has_axis = absl::SimpleAtoi(
      code.substr(call + kCall.size(), close - call - kCall.size()), &axis);
  code.remove_prefix(close + 1);
  for (const auto& input : program_.graph.params) {
    if (has_axis && input->name == path && axis >= 0 && axis < input->rank()) {
      return input->shape()[axis];
    }
  }
  return Expr::Invalid();
}

void Sizes::AddGuards(const Json& guards_code) {
  for (const Json& guard : guards_code.items()) {
    std::string text;
    bool known = true;
    for (std::string_view code = guard.text(); known && !code.empty();) {
      if (code.starts_with("L[")) {
        const Expr size = ConsumeInputSize(code);
        known = size.valid();
        absl::StrAppend(&text, "(", size, ")");
      } else {
        text += code[0];
        code.remove_prefix(1);
      }
    }
    const std::optional<Condition> cond =
        known ? ParseCond(text) : std::nullopt;
    if (cond &&
        std::ranges::all_of(cond->Symbols(), [&](const std::string& name) {
          return program_.sizes.Find(name) != nullptr;
        })) {
      if (cond->AsBool() != true) program_.guards.push_back(*cond);
    } else {
      program_.unread_guards.emplace_back(guard.text());
    }
  }
  program_.guards = WithEqualities(program_.guards);
  DeclareMinimums();
  for (const Condition& guard : program_.guards) {
    if (TiesSizes(guard) && program_.sizes.Example(guard) != false)
      program_.sizes.Assume(guard);
  }
}

// PyTorch narrows ranges by its guards: where total == past + length, it
// records total >= 4 only because it traced the other two as at least 2.
void Sizes::DeclareMinimums() {
  ShapeEnv traced = program_.sizes;
  for (const SymbolInfo& symbol : program_.sizes.symbols()) {
    const Expr size = Expr::Symbol(symbol.name);
    traced.Assume(Ge(size, kTracingMinimum));
    // The author's Dim has that minimum, in spite of the guard.
    if (std::ranges::count(program_.guards, Ne(size, 1)) == 0)
      AdmitSizeOne(size, program_);
  }
  for (const Condition& guard : program_.guards) {
    if (guard.Symbols().size() > 1) traced.Assume(guard);
  }
  for (const auto& [min, size] : minimums_) {
    const Condition bound = Ge(size, min);
    const bool asked = std::ranges::count(program_.guards, bound) > 0;
    if (!asked && traced.Proves(bound)) continue;
    traced.Assume(bound);
    program_.sizes.Assume(bound);
  }
}

void Sizes::DeclareBranchGuards() {
  std::set<Expr> in_sizes;
  for (const auto& [text, size] : parsed_) {
    for (const Expr& atom : FunctionsIn(size)) in_sizes.insert(atom);
  }
  const std::vector<std::string> open = OpenGuards(program_);
  for (const Condition& guard : program_.guards) {
    if (guard.kind() == Condition::Kind::kNonZero &&
        std::ranges::count(open, program_.sizes.Simplify(guard).ToString()) ==
            0 &&
        program_.sizes.Example(guard) == true &&
        std::ranges::any_of(FunctionsIn(guard.expr()), [&](const Expr& atom) {
          return !in_sizes.contains(atom);
        })) {
      program_.sizes.Assume(guard);
    }
  }
}

std::optional<int64_t> Sizes::TypicalValue(const Json& size) const {
  const auto [kind, payload] = size.tagged();
  if (kind == "as_int") return payload.AsInt();
  return Substitute(ParseSrepr(payload["expr_str"].text()),
                    [&](const std::string& name) -> std::optional<Expr> {
                      const auto found = symbols_.find(name);
                      if (found == symbols_.end()) return kTypicalSize;
                      const int64_t example =
                          program_.sizes.Example(found->second).value_or(0);
                      return example < kTracingMinimum ? kTypicalSize : example;
                    })
      .AsInt();
}

}  // namespace ferry::pt2
