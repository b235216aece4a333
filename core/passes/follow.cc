#include "ferry/core/passes/follow.h"

#include <algorithm>

namespace ferry {
namespace {

bool IsAboutInputSizes(const ShapeEnv& sizes, const Arg& condition) {
  if (condition.kind() != Arg::Kind::kBool) return false;
  return std::ranges::none_of(sizes.Simplify(condition.cond()).Symbols(),
                              [&](const std::string& name) {
                                return sizes.Find(name)->data_dependent;
                              });
}

}  // namespace

void Follow(ops::Builder& builder, const Arg& condition, bool answer) {
  if (IsAboutInputSizes(builder.sizes(), condition)) {
    builder.Check(
        builder.Choose(condition.cond()) == answer,
        "at the declared sizes, the model takes a branch that was not "
        "captured");
    return;
  }
  if (condition.is_number() &&
      builder.Knows(answer ? condition.cond() : !condition.cond())) {
    return;
  }
  Program& program = builder.program();
  if (!program.rules.follow_values) {
    builder.Fail(
        {.kind = ops::Failure::Kind::kUndecided,
         .cause = "the model branches on the value of a tensor, or reads that "
                  "value, and only one outcome was captured",
         .remedy =
             "Write `Cond(condition, [&] { return ...; }, [&] { return "
             "...; })` in place of an `if`, and `While` in place of a loop."});
    return;
  }
  program.assumptions.push_back(
      {answer ? "a condition on a tensor's value is true"
              : "a condition on a tensor's value is false",
       builder.location()});
  if (!program.rules.check_all) return;
  const ops::Val flag = builder.ValueOf(condition).View({}).To(DType::kBool);
  builder.block().Append(kCheckOp, {answer ? flag : ~flag}, {},
                         builder.location());
}

}  // namespace ferry
