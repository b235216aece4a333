// Takes the example's answer to whatever cannot be proved, and records it.

#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/backend.h"
#include "ferry/backends/onnx/convert.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry {
namespace {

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

class Legacy : public Backend {
 public:
  std::string_view name() const override { return "legacy"; }

  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override {
    FERRY_RETURN_IF_ERROR(onnx_backend::CheckOpset(
        name(), onnx_backend::kFirstOpset, options.opset));
    ElaborateOptions settings = {
        .rules = {.follow_sizes = true,
                  .follow_values = true,
                  .check_answers = options.is_fallback,
                  .check_all = options.runtime_asserts},
        .overrides = options.overrides,
        .keep_modules = options.keep_modules};
    absl::StatusOr<Program> primitives = Elaborate(source, settings);
    // The example's sizes answer most questions, and cost nothing to look up.
    if (absl::IsAborted(primitives.status()) ||
        absl::IsUnimplemented(primitives.status())) {
      settings.seen_sizes = RunOnExample(source);
      primitives = Elaborate(source, settings);
    }
    FERRY_RETURN_IF_ERROR(primitives.status());
    return onnx_backend::Convert(*std::move(primitives), options);
  }
};

}  // namespace

const Backend& LegacyBackend() {
  static const absl::NoDestructor<Legacy> backend;
  return *backend;
}

}  // namespace ferry
