// The report as JSON, and as the page that shows that JSON.

#include "ferry/core/io/json.h"

#include <cmath>
#include <initializer_list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/report/page.h"
#include "ferry/api/report/report.h"
#include "ferry/core/base/version.h"

namespace ferry {
namespace {

using Members = std::initializer_list<std::pair<std::string_view, std::string>>;

std::string Object(Members members) {
  const auto member = [](std::string* out, const auto& each) {
    absl::StrAppend(out, "\"", each.first, "\":", each.second);
  };
  return absl::StrCat("{", absl::StrJoin(members, ",", member), "}");
}

std::string ToJson(std::string_view text) { return JsonString(text); }
std::string OrNull(std::string_view text) {
  return text.empty() ? "null" : JsonString(text);
}
std::string Flag(bool flag) { return flag ? "true" : "false"; }
std::string Real(double real) {
  return std::isfinite(real) ? absl::StrCat(real) : "null";
}
std::string ToJson(size_t index) { return absl::StrCat(index); }

std::string ToJson(const Expr& size) {
  return size.is_constant() ? size.ToString()
         : size.valid()     ? JsonString(size.ToString())
                            : "null";
}

std::string ToJson(Outcome outcome) {
  constexpr std::string_view kNames[] = {"passed", "not_checked", "differs"};
  return JsonString(kNames[static_cast<int>(outcome)]);
}

std::string ToJson(const Location& location) {
  return Object(
      {{"file", OrNull(location.file)},
       {"line", location.line > 0 ? absl::StrCat(location.line) : "null"},
       {"code", OrNull(location.code)},
       {"module", OrNull(location.module)}});
}

template <typename T>
std::string Array(const std::vector<T>& items);

std::string ToJson(const Attempt& attempt) {
  return Object({{"backend", JsonString(attempt.backend)},
                 {"error", OrNull(attempt.status.message())}});
}

std::string ToJson(const Assumption& assumption) {
  return Object({{"condition", JsonString(assumption.text)},
                 {"location", ToJson(assumption.location ? *assumption.location
                                                         : Location())}});
}

std::string ToJson(const Report::Port& port) {
  return Object(
      {{"name", JsonString(port.name)},
       {"dtype",
        port.type.known() ? JsonString(NameOf(port.type.dtype)) : "null"},
       {"shape", port.type.known() ? Array(port.type.shape) : "null"}});
}

std::string ToJson(const Report::Unsupported& unsupported) {
  return Object(
      {{"op", JsonString(unsupported.op)}, {"uses", Array(unsupported.uses)}});
}

std::string ToJson(const Report::GraphNode& node) {
  return Object({{"name", JsonString(node.name)},
                 {"op", JsonString(node.op)},
                 {"type", OrNull(node.type)},
                 {"location", ToJson(node.location)},
                 {"reads", Array(node.reads)}});
}

std::string ToJson(const OutputCheck& output) {
  return Object({{"name", JsonString(output.name)},
                 {"outcome", ToJson(output.outcome)},
                 {"max_absolute_error", Real(output.max_absolute_error)},
                 {"max_relative_error", Real(output.max_relative_error)},
                 {"detail", OrNull(output.detail)}});
}

std::string ToJson(const Trial& trial) {
  return Object({{"inputs", JsonString(trial.inputs)},
                 {"device", JsonString(trial.device)},
                 {"outcome", ToJson(trial.outcome)},
                 {"detail", OrNull(trial.detail)},
                 {"outputs", Array(trial.outputs)}});
}

std::string ToJson(const BranchCoverage& branch) {
  return Object({{"name", JsonString(branch.name)},
                 {"location", ToJson(branch.location)},
                 {"reached_then", Flag(branch.reached_then)},
                 {"reached_else", Flag(branch.reached_else)}});
}

std::string ToJson(const LayerError& layer) {
  return Object({{"value", JsonString(layer.value)},
                 {"onnx_node", JsonString(layer.onnx_node)},
                 {"source_op", JsonString(layer.source_op)},
                 {"location", ToJson(layer.location)},
                 {"max_absolute_error", Real(layer.max_absolute_error)},
                 {"max_relative_error", Real(layer.max_relative_error)}});
}

std::string ToJson(const Divergence& divergence) {
  return Object({{"onnx_node", OrNull(divergence.onnx_node)},
                 {"onnx_op", OrNull(divergence.onnx_op)},
                 {"source_op", JsonString(divergence.source_op)},
                 {"location", ToJson(divergence.location)},
                 {"detail", JsonString(divergence.detail)}});
}

std::string ToJson(const Verification& verification) {
  return Object(
      {{"outcome", ToJson(verification.outcome())},
       {"trials", Array(verification.trials)},
       {"not_checked", Array(verification.NotChecked())},
       {"branches", Array(verification.branches)},
       {"notes", Array(verification.notes)},
       {"divergence",
        verification.divergence ? ToJson(*verification.divergence) : "null"},
       {"layers", Array(verification.layers)}});
}

template <typename T>
std::string Array(const std::vector<T>& items) {
  const auto item = [](std::string* out, const T& each) {
    out->append(ToJson(each));
  };
  return absl::StrCat("[", absl::StrJoin(items, ",", item), "]");
}

}  // namespace

std::string Report::ToJson() const {
  const bool converted = !attempts.empty() && attempts.back().status.ok();
  return Object({{"ferry", JsonString(kVersion)},
                 {"ok", Flag(status.ok())},
                 {"exit_code", absl::StrCat(exit_code)},
                 {"error", OrNull(status.message())},
                 {"source", OrNull(source)},
                 {"output", OrNull(output)},
                 {"backend",
                  converted ? JsonString(attempts.back().backend) : "null"},
                 {"opset", opset != 0 ? absl::StrCat(opset) : "null"},
                 {"attempts", Array(attempts)},
                 {"warnings", Array(warnings)},
                 {"assumptions", Array(assumptions)},
                 {"inputs", Array(inputs)},
                 {"outputs", Array(outputs)},
                 {"sizes", Array(sizes)},
                 {"unsupported", Array(unsupported)},
                 {"verification",
                  verification ? ferry::ToJson(*verification) : "null"},
                 {"graph", Array(graph)}}) +
         "\n";
}

// Without a `<`, no name can end the element that holds the JSON.
std::string Report::ToHtml() const {
  return absl::StrReplaceAll(
      ReportPage(),
      {{"@REPORT@", absl::StrReplaceAll(ToJson(), {{"<", "\\u003c"}})}});
}

}  // namespace ferry
