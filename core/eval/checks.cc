#include "ferry/core/eval/checks.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/bindings.h"

namespace ferry::eval {

absl::StatusOr<bool> Truthy(const Traced& condition, const Node& node) {
  const HostTensor tensor = AsTensor(condition.value);
  if (tensor.numel() == 1 && IsArithmetic(tensor.dtype()))
    return tensor.ToDoubles()[0] != 0;
  return absl::InvalidArgumentError(
      absl::StrCat("a condition needs one element", Cite(node.location)));
}

absl::Status CheckAssumption(const Node& node, std::span<const Arg> args) {
  if (args.size() != 2)
    return absl::InvalidArgumentError("an Assume is malformed");
  FERRY_ASSIGN_OR_RETURN(const bool answer, Truthy({args[0]}, node));
  if (answer == (args[1].AsInt() != 0)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the model takes a branch that was not captured",
                   node.location ? ", at " + node.location->ToString() : ""));
}

absl::Status CheckCondition(const Node& node, const Arg& condition) {
  FERRY_ASSIGN_OR_RETURN(const bool holds, Truthy({condition}, node));
  if (holds) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the inputs fail a check of the graph", Cite(node.location)));
}

absl::Status CheckInputs(const Program& program,
                         std::span<const HostTensor> inputs) {
  const auto& params = program.graph.params;
  if (inputs.size() != params.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the model takes ", Counted(params.size(), "input"),
                     ", not ", inputs.size()));
  }
  const Bindings bindings = Bindings::OfInputs(program, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = params[i]->type;
    bool fits =
        type.dtype == inputs[i].dtype() && type.rank() == inputs[i].rank();
    for (int axis = 0; fits && axis < type.rank(); ++axis) {
      fits = bindings.Of(program.sizes.Simplify(type.shape[axis])) ==
             inputs[i].shape()[axis];
    }
    if (fits) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "the input ", params[i]->name, " must be ", type.ToString(), ", not ",
        Type::Of(inputs[i]).ToString(),
        bindings.values.empty() ? "" : " (" + bindings.ToString() + ")"));
  }
  return absl::OkStatus();
}

}  // namespace ferry::eval
