#include "ferry/core/frontends/torchscript/machine.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// A language model of 80 layers takes under a tenth of each.
constexpr int64_t kMaxSteps = 20'000'000;
constexpr int64_t kStepsPerNode = 40;
constexpr int64_t kStepsPerContainer = 4;

}  // namespace

Datum Machine::Fail(absl::StatusCode code, std::string_view problem,
                    std::string_view remedy) {
  if (!ok()) return {};
  status_ = {code, absl::StrCat(problem, Cite(builder().location()),
                                remedy.empty() ? "" : "\n  ", remedy)};
  return {};
}

Datum Machine::Fail(std::string_view problem) {
  return Fail(absl::StatusCode::kInvalidArgument, problem);
}

Datum Machine::Unsupported(std::string_view what, std::string_view remedy) {
  return Fail(absl::StatusCode::kUnimplemented,
              absl::StrCat(what, " is not supported"), remedy);
}

Datum Machine::Raise(std::string_view message) {
  if (!ok()) return {};
  Fail(absl::StatusCode::kOutOfRange,
       absl::StrCat("for these inputs, the model raises: ", message));
  status_ = WithCause(status_, Cause::kModelRaised);
  return {};
}

absl::Status Machine::Catch() {
  return absl::IsResourceExhausted(status_) ? status_
                                            : std::exchange(status_, {});
}

bool Machine::CountSteps(int64_t steps) {
  steps_ += std::min(steps, kMaxSteps + 1);
  if (steps_ + heap_.work() + std::ssize(heap_) * kStepsPerContainer +
          recorder_.node_count() * kStepsPerNode >
      kMaxSteps) {
    Fail(absl::StatusCode::kResourceExhausted,
         "the model's code runs for too long, or never ends");
  }
  return ok();
}

void Machine::NoteAssumption(std::string condition) {
  constexpr size_t kMaxNoted = 10;
  std::vector<Assumption>& noted = builder().program().assumptions;
  if (noted.size() < kMaxNoted &&
      std::ranges::count(noted, condition, &Assumption::text) == 0) {
    noted.push_back({std::move(condition), builder().location()});
  }
}

Arg Machine::Emit(std::string_view op, std::vector<Arg> args,
                  std::vector<NamedArg> keywords, std::optional<size_t> count) {
  for (const Arg& arg : args) CheckShapeKnown(arg);
  for (const NamedArg& keyword : keywords) CheckShapeKnown(keyword.arg);
  if (!CountSteps(10)) return {};
  const auto& nodes = builder().block().nodes;
  const size_t before = nodes.size();
  absl::StatusOr<Arg> result =
      recorder_.Call(op, std::move(args), std::move(keywords), count);
  if (nodes.size() > before)
    Update(gradients_.Called(*nodes.back(), grad_mode_->entries.items[0].arg));
  status_.Update(result.status());
  // Each of many results takes about as much memory as a node.
  if (result.ok()) CountSteps(kStepsPerNode * std::ssize(result->items()));
  return std::move(result).value_or(Arg());
}

Value* Machine::AsValue(const Arg& arg, Block& block) {
  CheckShapeKnown(arg);
  if (arg.value() != nullptr) return arg.value();
  Value* value =
      block.Append("python::pos", {arg}, {Type()}, builder().location())
          ->output();
  builder().SetInferred(value, arg);
  return value;
}

void Machine::CheckShapeKnown(const Arg& arg) {
  Update(recorder_.identities().CheckShapeKnown(arg, builder().location()));
}

Type Machine::TypeOf(const Datum& datum) {
  CheckShapeKnown(datum.arg);
  if (!datum.is_tensor() && !datum.is_number()) {
    Fail(
        absl::StrCat("a tensor or a number is needed, not ", datum.Describe()));
  }
  status_.Update(builder().WhyUnknown(datum.arg));
  return builder().TypeOf(datum.arg);
}

std::optional<int64_t> Machine::ExampleOf(const Arg& number) {
  const Arg inferred = builder().Inferred(number).value_or(Arg());
  const bool integer = inferred.kind() == Arg::Kind::kInt;
  if (!integer && inferred.kind() != Arg::Kind::kBool) return std::nullopt;
  const ShapeEnv& sizes = builder().sizes();
  // A backend can declare a condition only on the sizes of inputs. Until those
  // are declared, the branch that made another size may yet fold away.
  std::vector<std::string> names;
  if (integer) CollectSymbols(sizes.Simplify(inferred.expr()), names);
  if (!integer) names = sizes.Simplify(inferred.cond()).Symbols();
  if (builder().program().static_sizes_are_literals &&
      std::ranges::any_of(names, [&](const std::string& name) {
        return sizes.Find(name)->data_dependent;
      })) {
    return std::nullopt;
  }
  if (integer) return sizes.Example(inferred.expr());
  return sizes.Example(inferred.cond());
}

bool Machine::IsNatural(const Arg& number) {
  const Arg integer = builder().Inferred(number).value_or(Arg());
  return integer.kind() == Arg::Kind::kInt &&
         builder().sizes().Proves(Ge(integer.expr(), 0));
}

bool Machine::DependsOnInputSizesOnly(const Expr& size) {
  std::vector<std::string> names;
  CollectSymbols(size, names);
  return size.valid() && std::ranges::all_of(names, [&](const auto& name) {
           return builder().program().sizes.Find(name) != nullptr;
         });
}

Arg Machine::And(const Arg& a, const Arg& b) {
  if (a.AsInt()) return a.AsInt() != 0 ? b : a;
  if (b.AsInt()) return b.AsInt() != 0 ? a : b;
  return Emit("python::and_", {a, b});
}

Arg Machine::Or(const Arg& a, const Arg& b) {
  if (a.AsInt()) return a.AsInt() != 0 ? a : b;
  if (b.AsInt()) return b.AsInt() != 0 ? b : a;
  return Emit("python::or_", {a, b});
}

std::optional<bool> Machine::Known(const Arg& flag) {
  const std::optional<bool> known = known_flags_.Find(flag);
  if (known || !builder().program().static_sizes_are_literals) return known;
  const Arg inferred = builder().Inferred(flag).value_or(Arg());
  if (inferred.kind() != Arg::Kind::kBool) return std::nullopt;
  const ferry::Truth truth = builder().sizes().Decide(inferred.cond());
  if (truth == ferry::Truth::kUnknown) return std::nullopt;
  return truth == ferry::Truth::kTrue;
}

bool Machine::Defers(const Arg& number) {
  if (number.value() == nullptr) return false;
  if (!ExampleOf(number)) return true;
  asked_.structure = true;
  return allowed_.structure;
}

bool Machine::DefersSqueeze(const Arg& is_single) {
  if (is_single.value() == nullptr) return false;
  if (!ExampleOf(is_single)) return true;
  asked_.squeezes = true;
  return allowed_.squeezes;
}

Datum Machine::Truth(const Datum& datum) {
  if (datum.kind == Kind::kChoice) {
    return Distribute(*this, datum,
                      [&](const Datum& variant) { return Truth(variant); });
  }
  if (datum.is_tensor())
    return Datum::Number(Emit("aten::is_nonzero", {datum.arg}));
  if (datum.kind == Kind::kString)
    return Datum::Number(!datum.arg.text().empty());
  if (!datum.is_number()) {
    return Unsupported(absl::StrCat("the truth of ", datum.Describe()));
  }
  const Type type = builder().TypeOf(datum.arg);
  if (type.dtype == DType::kBool) return datum;
  return Datum::Number(Emit("python::ne", {datum.arg, 0}));
}

int64_t Machine::Fixed(const Datum& number) {
  if (const std::optional<int64_t> literal = number.arg.AsInt())
    return *literal;
  TypeOf(number);
  const std::optional<int64_t> example = ExampleOf(number.arg);
  if (!example) {
    Unsupported("an index or a count that is only known at run time");
    return 0;
  }
  const bool flag = builder().TypeOf(number.arg).dtype == DType::kBool;
  const Arg condition =
      flag ? number.arg : Emit("python::eq", {number.arg, *example});
  builder().block().Append(kAssumeOp, {condition, !flag || *example != 0}, {},
                           builder().location());
  return *example;
}

Datum Machine::New(Kind kind, std::vector<Datum> items) {
  CountSteps(std::ssize(items));
  return heap_.New(kind, {.items = std::move(items)});
}

DType Machine::ItemType(const Datum& list) {
  if (list.kind != Kind::kList) return DType::kUnknown;
  const std::vector<Datum>& items = list.container->entries.items;
  if (items.empty()) return list.container->item_type;
  if (IsRun(items[0])) {
    const Form item = ItemFormOf(*this, items[0]);
    return item.kind == Kind::kNumber ? item.type.dtype : DType::kUnknown;
  }
  return items[0].is_number() ? builder().TypeOf(items[0].arg).dtype
                              : DType::kUnknown;
}

Entries& Machine::Edit(const Datum& container) {
  CheckCurrent(container);
  Container* edited = container.container;
  if (edited == nullptr) {
    Fail(absl::StrCat(container.Describe(), " cannot be changed"));
    return nowhere_;
  }
  if (edited->entries.state == Entries::State::kFrozen) {
    Unsupported(absl::StrCat("changing ", container.Describe(),
                             " that is an item of a list of run-time length"),
                "Finish it before it goes into the list, or change a copy.");
  }
  for (const auto& [serial, alias] : heap_.PossibleAliases(edited)) {
    if (alias != edited) heap_.Restrict(alias, Entries::State::kStale);
  }
  return heap_.Edit(edited);
}

void Machine::CheckCurrent(const Datum& datum) {
  if (datum.kind != Kind::kStale &&
      (datum.container == nullptr ||
       datum.container->entries.state != Entries::State::kStale)) {
    return;
  }
  Unsupported(
      "reading a list, a dict or an object that may or may not have been "
      "changed under another name",
      "A branch or a loop decides whether the two are one; give each its own "
      "copy.");
}

std::vector<Datum> Machine::Items(const Datum& sequence) {
  std::vector<Datum> items;
  CheckCurrent(sequence);
  if (!sequence.is_sequence()) {
    // The result of a call that failed passes for a tensor.
    status_.Update(builder().WhyUnknown(sequence.arg));
    Fail(
        absl::StrCat("a list or a tuple is needed, not ", sequence.Describe()));
    return items;
  }
  for (const Datum& item : sequence.container->entries.items) {
    if (IsRun(item)) {
      SplitRun(*this, item, items);
    } else {
      items.push_back(Settled(*this, item));
    }
  }
  CountSteps(std::ssize(items));
  return items;
}

Arg Machine::ToArg(const Datum& datum, int depth) {
  if (datum.is_none() || datum.is_number() || datum.is_tensor() ||
      datum.kind == Kind::kString) {
    return datum.arg;
  }
  if (datum.kind == Kind::kChoice)
    return RefuseChoice(*this, "passing to this operator", datum).arg;
  if (!datum.is_sequence() || depth > kMaxNesting) {
    return Unsupported(
               absl::StrCat("passing ", datum.Describe(), " to an operator"))
        .arg;
  }
  std::vector<Arg> args;
  for (const Datum& item : Items(datum)) {
    if (ok()) args.push_back(ToArg(item, depth + 1));
  }
  return args;
}

}  // namespace ferry::torchscript
