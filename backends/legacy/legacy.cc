#include "ferry/backends/legacy/legacy.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/pipeline.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/eval/evaluate.h"

namespace ferry {
namespace legacy {
namespace {

using backends::Conversion;

// The sizes that only the data can tell, as the example has them.
std::map<const Value*, Dims> RunOnExample(const Program& source) {
  std::map<const Value*, Dims> seen;
  const auto observer = [&](const Node& node, auto,
                            std::span<eval::Traced> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Arg& value = results[i].value;
      seen.try_emplace(node.output(i), value.tensor()
                                           ? value.tensor()->shape()
                                           : Dims{value.AsInt().value_or(0)});
    }
  };
  // A run that stops early still tells the sizes up to there.
  eval::Evaluate(source, source.examples, {.observer = observer}).IgnoreError();
  return seen;
}

absl::StatusOr<bool> ElaborateByExample(Conversion& conversion) {
  ElaborateOptions settings = WithSizeRules(
      conversion, {.follow_sizes = true,
                   .follow_values = true,
                   .check_answers = conversion.options.is_fallback,
                   .check_all = conversion.options.runtime_asserts});
  absl::StatusOr<Program> primitives = Elaborate(conversion.source, settings);
  // The sizes of the example's inputs answer most questions, without a run.
  if (HasCause(primitives.status(), Cause::kSizesLeaveAChoiceOpen) ||
      HasCause(primitives.status(), Cause::kUnsupportedCall)) {
    settings.seen_sizes = RunOnExample(conversion.source);
    primitives = Elaborate(conversion.source, settings);
  }
  FERRY_ASSIGN_OR_RETURN(conversion.result.program, std::move(primitives));
  return true;
}

class Legacy : public Backend {
 public:
  std::string_view name() const override { return "legacy"; }

  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override {
    FERRY_RETURN_IF_ERROR(
        onnx_backend::CheckOpset(name(), kFirstOpset, options.opset));
    return backends::Convert(
        onnx_backend::ThenToOnnx(Preparation(), options.target), source,
        options);
  }
};

}  // namespace

backends::Stages Preparation() {
  return {
      {{"elaborate"}, ElaborateByExample},
      {{"functionalize"}, backends::RemoveWrites},
      {{"declare-index-bounds"}, backends::DeclareBounds},
  };
}

}  // namespace legacy

const Backend& LegacyBackend() {
  static const absl::NoDestructor<legacy::Legacy> backend;
  return *backend;
}

}  // namespace ferry
