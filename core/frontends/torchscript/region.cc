#include "ferry/core/frontends/torchscript/region.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ferry::torchscript {

Outcome RunInRegion(Machine& machine, Block& block,
                    absl::FunctionRef<void()> code) {
  SourceBuilder& builder = machine.builder();
  const ShapeEnv sizes = builder.sizes();
  const LocationPtr location = builder.location();
  Block* outer = builder.SwitchTo(&block);
  machine.CountSteps(100 + 10 * std::ssize(sizes.symbols()));
  machine.heap().Begin();
  machine.gradients().enclosing.push_back(outer);
  code();
  machine.gradients().enclosing.pop_back();
  Outcome outcome = {machine.heap().Undo(), machine.Catch()};
  builder.SwitchTo(outer);
  builder.set_location(location);
  builder.sizes().ForgetSince(sizes);
  return outcome;
}

void Learn(Machine& machine, const Arg& condition, bool answer) {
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

Arg Placeholder(Machine& machine, const Arg& like) {
  const Type type = machine.TypeOf(Datum::Tensor(like));
  if (type.number) {
    return IsFloat(type.dtype)          ? Arg(0.0)
           : type.dtype == DType::kBool ? Arg(false)
                                        : Arg(0);
  }
  // Its static sizes agree, so that they stay known after the paths join.
  const bool static_sizes =
      machine.builder().program().static_sizes_are_literals;
  Dims sizes;
  for (const Expr& size : type.shape) {
    sizes.push_back(static_sizes ? size.AsInt().value_or(0) : 0);
  }
  return machine.Emit("aten::zeros", {sizes}, {{"dtype", type.dtype}});
}

void CheckKeysCanLeave(Machine& machine, const Entries& entries) {
  if (std::ranges::count(entries.keys, Datum::Kind::kText, &Datum::kind) > 0) {
    machine.Unsupported(
        "a branch or a loop at run time that gives a dict whose keys are only "
        "known then");
  }
}

bool AreCompatible(const Type& a, const Type& b) {
  return !a.known() || !b.known() ||
         (a.dtype == b.dtype && a.rank() == b.rank());
}

}  // namespace ferry::torchscript
