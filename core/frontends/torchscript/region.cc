#include "ferry/core/frontends/torchscript/region.h"

#include <utility>

namespace ferry::torchscript {

Outcome RunInRegion(Machine& machine, Block& block,
                    absl::FunctionRef<void()> code) {
  SourceBuilder& builder = machine.builder();
  const ShapeEnv sizes = builder.sizes();
  const LocationPtr location = builder.location();
  Block* outer = builder.SwitchTo(&block);
  KnownFlags flags = machine.known_flags();
  machine.CountSteps(100 + 10 * std::ssize(sizes.symbols()) +
                     std::ssize(flags));
  machine.heap().Begin();
  machine.gradients().enclosing.push_back(outer);
  code();
  machine.gradients().enclosing.pop_back();
  Outcome outcome = {machine.heap().Undo(), machine.Catch()};
  builder.SwitchTo(outer);
  builder.set_location(location);
  builder.sizes().ForgetSince(sizes);
  machine.known_flags() = std::move(flags);
  return outcome;
}

void Learn(Machine& machine, const Arg& condition, bool answer) {
  machine.known_flags().Learn(condition, answer);
  const Arg inferred = machine.builder().Inferred(condition).value_or(Arg());
  if (inferred.kind() != Arg::Kind::kBool) return;
  const Condition fact = answer ? inferred.cond() : !inferred.cond();
  ShapeEnv& sizes = machine.builder().sizes();
  if (sizes.Decide(fact) == Truth::kUnknown) sizes.Assume(fact);
}

void Assume(Machine& machine, const Arg& condition, bool answer) {
  SourceBuilder& builder = machine.builder();
  builder.block().Append(kAssumeOp, {condition, answer}, {},
                         builder.location());
  Learn(machine, condition, answer);
}

bool AreCompatible(const Type& a, const Type& b) {
  return !a.known() || !b.known() ||
         (a.dtype == b.dtype && a.rank() == b.rank());
}

}  // namespace ferry::torchscript
