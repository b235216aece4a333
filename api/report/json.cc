// The report as JSON.

#include "nlohmann/json.hpp"

#include "ferry/api/report/report.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/version.h"

namespace ferry {
namespace {

// It writes NaN and infinities as null.
using JsonValue = nlohmann::ordered_json;

JsonValue OrNull(std::string_view text) {
  return text.empty() ? JsonValue() : JsonValue(text);
}
JsonValue ToJson(const std::string& text) { return text; }
JsonValue ToJson(size_t index) { return index; }

JsonValue ToJson(const Expr& size) {
  return size.is_constant() ? JsonValue(size.offset())
         : size.valid()     ? JsonValue(size.ToString())
                            : JsonValue();
}

JsonValue ToJson(Outcome outcome) {
  constexpr std::string_view kNames[] = {"passed", "not_checked", "differs"};
  return kNames[static_cast<int>(outcome)];
}

JsonValue ToJson(const Location& location) {
  return {{"file", OrNull(location.file)},
          {"line", location.line > 0 ? JsonValue(location.line) : JsonValue()},
          {"code", OrNull(location.code)},
          {"module", OrNull(location.module)}};
}

template <typename T>
JsonValue Array(const std::vector<T>& items);

JsonValue ToJson(const Attempt& attempt) {
  return {{"backend", attempt.backend},
          {"error", OrNull(attempt.status.message())}};
}

JsonValue ToJson(const Assumption& assumption) {
  return {{"condition", assumption.text},
          {"location",
           ToJson(assumption.location ? *assumption.location : Location())}};
}

JsonValue ToJson(const Report::Port& port) {
  return {{"name", port.name},
          {"dtype", port.type.known() ? JsonValue(NameOf(port.type.dtype))
                                      : JsonValue()},
          {"shape", port.type.known() ? Array(port.type.shape) : JsonValue()}};
}

JsonValue ToJson(const Report::Unsupported& unsupported) {
  return {{"op", unsupported.op}, {"uses", Array(unsupported.uses)}};
}

JsonValue ToJson(const Report::GraphNode& node) {
  return {{"name", node.name},
          {"op", node.op},
          {"type", OrNull(node.type)},
          {"location", ToJson(node.location)},
          {"reads", Array(node.reads)}};
}

JsonValue ToJson(const Report::Weight& weight) {
  return {{"name", OrNull(weight.name)},
          {"module", OrNull(weight.module)},
          {"dtype", NameOf(weight.dtype)},
          {"bytes", weight.bytes}};
}

JsonValue ToJson(const Report::Fusion& fusion) {
  return {{"layer", fusion.layer},
          {"source_calls", fusion.source_calls},
          {"nodes", fusion.nodes}};
}

JsonValue ToJson(const OutputCheck& output) {
  return {{"name", output.name},
          {"outcome", ToJson(output.outcome)},
          {"max_absolute_error", output.max_absolute_error},
          {"max_relative_error", output.max_relative_error},
          {"detail", OrNull(output.detail)}};
}

JsonValue ToJson(const Trial& trial) {
  return {{"inputs", trial.inputs},
          {"device", trial.device},
          {"outcome", ToJson(trial.outcome)},
          {"detail", OrNull(trial.detail)},
          {"outputs", Array(trial.outputs)}};
}

JsonValue ToJson(const BranchCoverage& branch) {
  return {{"name", branch.name},
          {"location", ToJson(branch.location)},
          {"reached_then", branch.reached_then},
          {"reached_else", branch.reached_else}};
}

JsonValue ToJson(const LayerError& layer) {
  return {{"value", layer.value},
          {"onnx_node", layer.onnx_node},
          {"source_op", layer.source_op},
          {"location", ToJson(layer.location)},
          {"max_absolute_error", layer.max_absolute_error},
          {"max_relative_error", layer.max_relative_error}};
}

JsonValue ToJson(const Divergence& divergence) {
  return {{"onnx_node", OrNull(divergence.onnx_node)},
          {"onnx_op", OrNull(divergence.onnx_op)},
          {"source_op", divergence.source_op},
          {"location", ToJson(divergence.location)},
          {"detail", divergence.detail}};
}

JsonValue ToJson(const Verification& verification) {
  return {
      {"outcome", ToJson(verification.outcome())},
      {"trials", Array(verification.trials)},
      {"not_checked", Array(verification.NotChecked())},
      {"branches", Array(verification.branches)},
      {"notes", Array(verification.notes)},
      {"divergence", verification.divergence ? ToJson(*verification.divergence)
                                             : JsonValue()},
      {"passes_at_fault", Array(verification.passes_at_fault)},
      {"layers", Array(verification.layers)}};
}

JsonValue ToJson(const Quantization::Layer& layer) {
  return {{"name", layer.name},       {"bits", layer.bits},
          {"block", layer.block},     {"activations", layer.activations},
          {"weights", layer.weights}, {"bytes", layer.bytes},
          {"error", layer.error}};
}

JsonValue ToJson(const Quantization& quantization) {
  const auto number = [](const std::optional<double>& x) {
    return x ? JsonValue(*x) : JsonValue();
  };
  return {{"precision", quantization.precision},
          {"metric", quantization.metric},
          {"error", number(quantization.error)},
          {"max_error", number(quantization.max_error)},
          {"measured_on", quantization.measured_on},
          {"device", OrNull(quantization.device)},
          {"calibration_samples", quantization.calibration_samples},
          {"layers", Array(quantization.layers)}};
}

JsonValue ToJson(const Report& report) {
  const bool converted =
      !report.attempts.empty() && report.attempts.back().status.ok();
  return {{"ferry", kVersion},
          {"ok", report.status.ok()},
          {"exit_code", report.exit_code},
          {"error", OrNull(report.status.message())},
          {"source", OrNull(report.source)},
          {"output", OrNull(report.output)},
          {"backend",
           converted ? JsonValue(report.attempts.back().backend) : JsonValue()},
          {"opset", report.opset != 0 ? JsonValue(report.opset) : JsonValue()},
          {"attempts", Array(report.attempts)},
          {"warnings", Array(report.warnings)},
          {"assumptions", Array(report.assumptions)},
          {"inputs", Array(report.inputs)},
          {"outputs", Array(report.outputs)},
          {"sizes", Array(report.sizes)},
          {"unsupported", Array(report.unsupported)},
          {"verification",
           report.verification ? ToJson(*report.verification) : JsonValue()},
          {"graph", Array(report.graph)},
          {"task", OrNull(report.task)},
          {"parts", Array(report.parts)},
          {"target", OrNull(report.target)},
          {"needs_capture", HasCause(report.status, Cause::kNeedsCapture)},
          {"quantization",
           report.quantization ? ToJson(*report.quantization) : JsonValue()},
          {"bytes", report.bytes != 0 ? JsonValue(report.bytes) : JsonValue()},
          {"weights", Array(report.weights)},
          {"fusions", Array(report.fusions)},
          // Only the Python package has a live model.
          {"live", nullptr}};
}

template <typename T>
JsonValue Array(const std::vector<T>& items) {
  JsonValue array = JsonValue::array();
  for (const T& item : items) array.push_back(ToJson(item));
  return array;
}

}  // namespace

std::string Report::ToJson() const {
  // A name from a model need not be UTF-8.
  return ferry::ToJson(*this).dump(-1, ' ', false,
                                   JsonValue::error_handler_t::replace) +
         "\n";
}

}  // namespace ferry
