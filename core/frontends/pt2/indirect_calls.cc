// Nodes that stand for calls of other operators, or for none.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/pt2/graph_reader.h"
#include "ferry/core/ops/promotion.h"

namespace ferry::pt2 {
namespace {

constexpr std::string_view kForeachPrefix = "aten::_foreach_";

// An ONNX graph can neither print nor raise, and an export need not be right
// where PyTorch raises.
bool OnlyReports(std::string_view op) {
  return op == "aten::_print" || op == "higher_order::print" ||
         op == "aten::_linalg_check_errors";
}

std::string OperatorIn(const Json& input) {
  return OperatorName(input["arg"]["as_operator"].text());
}

}  // namespace

bool GraphReader::ReadIndirectCall(std::string_view op, const Json& node) {
  if (OnlyReports(op)) return true;
  if (op.starts_with(kForeachPrefix)) {
    ReadForeach(op, node);
    return true;
  }
  if (op == "functorch::_make_dual") {
    Fail(
        "forward-mode differentiation is not supported. Call "
        "run_decompositions() before saving the program, which writes the "
        "derivatives out");
    return true;
  }
  if (op.starts_with(kFunctorchPrefix))
    return context_.vmaps.EnterOrLeave(ReadCall(op, node["inputs"].items()));
  if (!absl::ConsumePrefix(&op, "higher_order::")) return false;
  const std::vector<Json> inputs = node["inputs"].items(),
                          outputs = node["outputs"].items();
  if (op == "with_effects" && inputs.size() >= 2 && !outputs.empty()) {
    // Its token keeps effects in order, as the order of Ferry's nodes does.
    values_[NameOf(outputs[0])] = Arg();
    if (const std::string inner = OperatorIn(inputs[1]); !OnlyReports(inner)) {
      Append(ReadCall(inner, std::span(inputs).subspan(2)),
             std::span(outputs).subspan(1));
    }
  } else if (op == "out_dtype" && inputs.size() >= 2) {
    ReadOutDType(inputs, node);
  } else if (op.starts_with("auto_functionalized") && !inputs.empty()) {
    Fail(absl::StrCat(
        "the custom operator ", OperatorIn(inputs[0]),
        " writes to its arguments. Declare it with mutates_args=() and let it "
        "return its results, which Ferry can then be told how to compute"));
  } else {
    return false;
  }
  return true;
}

// out_dtype(op, dtype, operands...) computes in a type that holds the operands
// and `dtype`.
void GraphReader::ReadOutDType(std::span<const Json> inputs, const Json& node) {
  const DType result = ReadArg(inputs[1]["arg"]).dtype();
  Node call = ReadCall(OperatorIn(inputs[0]), inputs.subspan(2));
  Value of_result = {.type = {result, {1}}};
  std::vector<Arg> operands = {&of_result};
  bool all_bytes = true;
  call.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.value() != nullptr || leaf.is_number()) operands.push_back(leaf);
    all_bytes &= leaf.value() != nullptr && leaf.value()->dtype() == DType::kI8;
  });
  if (call.Is("aten::mm") && all_bytes && result == DType::kI32) {
    call.op = "aten::_int_mm";
  } else {
    call.ReplaceOperands([&, common = ops::CommonType(operands)](Value* x) {
      if (x->type.number) return x;
      return Append({.op = "aten::to", .args = {x, common}}, Outputs(1))
          .output();
    });
  }
  Value* computed = Append(std::move(call), Outputs(1)).output();
  Append({.op = "aten::to", .args = {computed, result}},
         node["outputs"].items());
}

// _foreach_NAME calls NAME with the first item of each list, then the second,
// and so on.
void GraphReader::ReadForeach(std::string_view op, const Json& node) {
  const Node whole = ReadCall(op, node["inputs"].items());
  const Outputs outputs = OutputsOf(node["outputs"].items());
  const std::string_view name =
      op.substr(0, op.find('.')).substr(kForeachPrefix.size());
  size_t count = 0;
  for (const NamedArg& each : whole.attrs)
    count = std::max(count, each.arg.items().size());
  for (size_t i = 0; i < count && context_.status.ok(); ++i) {
    Node call = {.op = absl::StrCat(
                     "aten::", name == "norm" ? "linalg_vector_norm" : name)};
    for (const auto& [parameter, all] : whole.attrs) {
      if (all.is_list() && all.items().size() != count)
        return Fail(absl::StrCat(op, " takes lists of different lengths"));
      Arg one = all.is_list() ? all.items()[i] : all;
      if (parameter == "alpha" || parameter == "dtype") {
        call.attrs.push_back({parameter, std::move(one)});
      } else if (name.starts_with("addc") && call.args.size() == 3) {
        // A tensor here holds one number for each call.
        if (one.value() != nullptr && one.value()->rank() > 0)
          one = SliceOf(one, i, block_);
        call.attrs.push_back({"value", std::move(one)});
      } else {
        call.args.push_back(std::move(one));
      }
    }
    Append(std::move(call),
           i < outputs.size() ? Outputs{outputs[i]} : Outputs());
  }
}

}  // namespace ferry::pt2
