#include "ferry/core/passes/view_edits.h"

#include <utility>
#include <vector>

#include "ferry/core/ops/table.h"

namespace ferry {

ViewStep ViewStep::Of(const Value& view) {
  ViewStep step = {view.producer};
  while (step.node->output(step.output) != &view) ++step.output;
  return step;
}

Value* ViewStep::Replay(Block& block, Value* base) const {
  std::vector<Arg> args = node->args;
  args[0] = base;
  Node* again = block.Append(node->op, std::move(args), {}, node->location);
  for (const auto& each : node->outputs) again->AddOutput(each->type);
  return again->output(output);
}

bool ViewStep::is_invertible() const {
  return !node->Is("ferry::expand") && !node->Is("ferry::windows") &&
         !node->Is("ferry::diagonal") && !node->Is("ferry::strided");
}

ops::Val ViewStep::Undo(const ops::Val& base, const ops::Val& values) const {
  const auto arg = [&](std::string_view name) {
    return ops::NamedArgument(*node, name);
  };
  const Arg axis = arg("axis");
  if (node->Is("ferry::permute"))
    return values.Permute(InversePermutation(arg("order").ints()));
  if (node->Is("ferry::as_real")) return values.Call("view_as_complex");
  if (node->Is("ferry::bitcast"))
    return values.Call("view", {base.dtype()}).View(base.shape());
  if (node->Is("ferry::select"))
    return base.Call("select_scatter", {values, axis, arg("index")});
  if (node->Is("ferry::slice")) {
    return base.Call("slice_scatter",
                     {values, axis, arg("start"), arg("end"), arg("step")});
  }
  if (node->Is("ferry::split")) {
    const Shape sizes = arg("sizes").exprs();
    Expr start = 0;
    for (size_t i = 0; i < output; ++i) start = start + sizes[i];
    return base.Call("slice_scatter",
                     {values, axis, start, start + sizes[output]});
  }
  return values.View(base.shape());
}

}  // namespace ferry
