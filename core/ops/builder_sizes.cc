// The questions that operators ask about sizes.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/slicing.h"

namespace ferry::ops {
namespace {

// Bounds the nodes that one operator can unroll into.
constexpr int64_t kMaxResults = 100'000;

constexpr std::string_view kUndefined =
    "a size is undefined, as after a division by 0 or an overflow";

}  // namespace

Expr Builder::NewSize(std::string_view stem, Range range) {
  return sizes().AddSymbol(
      {.name = std::string(stem), .range = range, .data_dependent = true});
}

Expr Builder::SizeFrom(const Val& integer, std::string_view stem, Range range) {
  const Expr symbol = NewSize(stem, range);
  integer.View({}).To(DType::kI64).Apply("ferry::define", {*symbol.AsSymbol()});
  return symbol;
}

void Builder::Require(const Condition& cond, std::string_view problem) {
  const Truth truth = ok() ? sizes().Decide(cond) : Truth::kTrue;
  if (truth == Truth::kTrue) return;
  if (truth == Truth::kFalse || sizes().Example(cond) == false) {
    Fail(problem);
    return;
  }
  // Without symbols only an invalid size leaves a condition open, and the
  // evaluator's kernels rely on what their shape rules require.
  if (!Check(!sizes().symbols().empty(), kUndefined)) return;
  if (program_.rules.check_all) CheckAtRunTime(sizes().Simplify(cond));
  if (auto failure = policy_.Require(cond)) Fail(*std::move(failure));
}

void Builder::CheckAtRunTime(const Condition& cond) {
  block_->Append(kCheckOp, {cond}, {}, location_);
}

bool Builder::Choose(const Condition& cond) {
  const Truth truth = sizes().Decide(cond);
  bool answer = truth == Truth::kTrue;
  if (truth != Truth::kUnknown || !ok()) return answer;
  const Condition simple = sizes().Simplify(cond);
  const size_t assumed = program_.assumptions.size();
  if (auto failure = policy_.Choose(cond, location_, answer))
    Fail(*std::move(failure));
  if (program_.rules.check_all ||
      (program_.rules.check_answers && program_.assumptions.size() > assumed)) {
    CheckAtRunTime(answer ? simple : !simple);
  }
  return answer;
}

int64_t Builder::Fix(const Expr& size) {
  const Expr simple = Simplify(size);
  if (simple.is_constant()) return simple.offset();
  if (!Check(simple.valid(), kUndefined)) return 1;
  const std::optional<int64_t> example = sizes().Example(simple);
  if (!example) Unsupported(absl::StrCat("a dynamic size here (", simple, ")"));
  return example && Choose(Eq(simple, *example)) ? *example : 1;
}

int64_t Builder::FixCount(const Expr& count) {
  if (!Check(count.valid(), kUndefined)) return 0;
  const std::optional<int64_t> example = sizes().Example(Simplify(count));
  if (!example) {
    Fail({.kind = Failure::Kind::kUnsupported,
          .cause =
              "the data decides a count that must be known at export, such "
              "as the number of results",
          .remedy = "Give that number as a constant, not as a tensor."});
    return 0;
  }
  if (*example < 0 || *example > kMaxResults) {
    Unsupported(absl::StrCat("giving ", count, " results"));
    return 0;
  }
  Require(Eq(count, *example), "the number of results changes");
  return *example;
}

void Builder::RequireEqual(const Shape& a, const Shape& b,
                           std::string_view what) {
  if (a == b) return;
  const std::string problem =
      absl::StrCat(what, ": ", ToString(a), " does not match ", ToString(b));
  if (!Check(a.size() == b.size(), problem)) return;
  for (size_t i = 0; i < a.size(); ++i) Require(Eq(a[i], b[i]), problem);
}

Shape Builder::Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Expr& size = shape[a.size() - b.size() + i];
    if (size == b[i] || b[i] == 1) continue;
    const Expr left = Simplify(size), right = Simplify(b[i]);
    size = Simplify(ferry::Broadcast(left, right));
    if (left == right || left == 1 || right == 1) continue;
    const Condition equal = Eq(left, right),
                    single = Eq(left, 1) || Eq(right, 1);
    const std::string problem = absl::StrCat(
        "the shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    if (sizes().Example(equal || single) == false) Fail(problem);
    // Against a fixed size, a dynamic one has two values left, which is as good
    // as fixed, unless it is that of a slice such as x[:2]. Of two dynamic
    // sizes, either may be 1.
    const std::optional<bool> example = sizes().Example(equal);
    if (example && (left.is_constant() || right.is_constant()) &&
        !IsClamped(left) && !IsClamped(right)) {
      Require(*example ? equal : single, problem);
    } else if (example && !sizes().DependsOnData(equal)) {
      Require(equal || single, problem);
    }
  }
  return shape;
}

int64_t Builder::Axis(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  Fail(absl::StrCat("axis ", axis, " is out of range for rank ", rank));
  return 0;
}

}  // namespace ferry::ops
