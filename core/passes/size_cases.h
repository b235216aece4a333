#ifndef FERRY_CORE_PASSES_SIZE_CASES_H_
#define FERRY_CORE_PASSES_SIZE_CASES_H_

// PyTorch computes strides with ordinary code that compares sizes. Such a rule
// runs here on symbolic sizes, once for each outcome of the comparisons that
// they leave open, which gives a decision tree.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "ferry/core/ir/type.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {

// Where a tensor's elements are in its storage.
struct Placement {
  Shape shape, strides;
  Expr offset;
  // If false, `offset` counts from the first element of a weight or an input
  // whose own offset is not known.
  bool anchored = true;
  // Whether the strides of axes of size 1 are PyTorch's too.
  bool exact = true;
  // Of an operator that gives a view where it can: whether it could not.
  bool is_copy = false;
};

struct Cases;
using CasesPtr = std::shared_ptr<const Cases>;

// A placement for each size at which a tensor has elements.
struct Cases {
  enum class Kind : uint8_t {
    kUnknown,
    kKnown,
    kImpossible,  // PyTorch raises an error.
    kBranch,
  };

  static CasesPtr Known(Placement placement);
  static CasesPtr Unknown();

  Kind kind = Kind::kUnknown;
  Placement placement;
  Condition test = Condition(true);
  CasesPtr yes, no;
};

// One run of a rule. After a question that the case leaves open, answers are
// arbitrary and the result is dropped, so a rule must end whatever they are.
class SizeCase {
 public:
  SizeCase(const ShapeEnv& sizes, std::span<const Condition> assumed)
      : sizes_(sizes), assumed_(assumed) {}

  const ShapeEnv& sizes() const { return sizes_; }
  bool Holds(const Condition& cond);
  bool IsOne(const Expr& size) { return Holds(Eq(size, 1)); }
  // An equal size without minima and maxima.
  Expr Resolve(const Expr& size);
  // If the placement is not known, gives up, and returns some other one.
  Placement Pick(const Cases& cases, const Shape& shape);

  void GiveUp() { End(Cases::Kind::kUnknown); }
  void RuleOut() { End(Cases::Kind::kImpossible); }
  // Whether the rule had given up. It may then go on.
  bool Recover();

  Cases::Kind outcome() const { return outcome_; }
  // Of the outcome kBranch.
  const Condition& question() const { return question_; }

 private:
  void End(Cases::Kind outcome) {
    if (outcome_ == Cases::Kind::kKnown) outcome_ = outcome;
  }

  const ShapeEnv& sizes_;
  std::span<const Condition> assumed_;
  Cases::Kind outcome_ = Cases::Kind::kKnown;
  Condition question_;
};

// These take every size in `filled` to be at least 1. The last two give nothing
// if the rule gives up in any case, or if there are too many.
CasesPtr ByCases(const ShapeEnv& sizes, const Shape& filled,
                 absl::FunctionRef<Placement(SizeCase&)> rule);
std::optional<Expr> SizeByCases(const ShapeEnv& sizes, const Shape& filled,
                                absl::FunctionRef<Expr(SizeCase&)> rule);
std::optional<Condition> WhereTrue(const ShapeEnv& sizes, const Shape& filled,
                                   absl::FunctionRef<bool(SizeCase&)> rule);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_SIZE_CASES_H_
