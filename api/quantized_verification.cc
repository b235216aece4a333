#include "ferry/api/quantized_verification.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/conversion.h"
#include "ferry/api/stored_plan.h"
#include "ferry/backends/onnx/quantize/build.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/runtime/verify/on_example.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/verify.h"
#include "ferry/runtime/verify/work.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

constexpr char kBeforeRounding[] = "the evaluator, before rounding";

// Repeats trials with the float primitives in place of the file.
class FloatTrials {
 public:
  explicit FloatTrials(const RoundedSource& model) : model_(model) {}

  void Try(const std::string& label, std::span<const HostTensor> inputs) {
    // The first trials are small, and at the sizes that are hardest to get
    // right.
    constexpr size_t kAlways = 4;
    constexpr double kBudget = 4e9;
    const auto counted = [&](const Node& primitive, eval::Invocation& call,
                             Arg (*kernel)(const eval::Invocation&)) -> Arg {
      work_ += verify::WorkOf(primitive, call);
      call.out_of_memory = trials_.size() >= kAlways && work_ > kBudget;
      return call.out_of_memory ? Arg() : kernel(call);
    };
    const auto expected =
        eval::Evaluate(model_.source, inputs, {.hook = counted});
    if (!expected.ok() || expected->undefined) return;
    const auto actual = eval::Evaluate(model_.primitives, inputs);
    Trial& trial = trials_.emplace_back(Trial{label, kBeforeRounding});
    if (actual.ok()) {
      verify::CompareOutputs(model_.source, expected->outputs, actual->outputs,
                             expected->fidelities, {}, trial);
    } else {
      trial.outcome = Outcome::kDiffers;
      trial.detail = actual.status().message();
    }
  }

  void TryExpected(const VerifyOptions& options) {
    const auto run = eval::Evaluate(model_.primitives, model_.source.examples);
    Trial& trial = trials_.emplace_back(
        Trial{std::string(verify::kExpectedTrial), kBeforeRounding});
    if (run.ok()) {
      verify::CompareOutputs(model_.source, options.expected, run->outputs,
                             run->fidelities, options, trial);
    } else {
      trial.outcome = Outcome::kNotChecked;
      trial.detail = run.status().message();
    }
  }

  std::vector<Trial>& trials() { return trials_; }

 private:
  const RoundedSource& model_;
  std::vector<Trial> trials_;
  double work_ = 0;
};

std::string MetadataOf(const ModelFile& file, std::string_view key) {
  for (const auto& entry : file.proto().metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return "";
}

absl::StatusOr<Verification> VerifyStored(const Program& source,
                                          ModelFile& file,
                                          const VerifyOptions& options,
                                          const Overrides& overrides) {
  FERRY_ASSIGN_OR_RETURN(Program primitives,
                         PrimitivesOf(source, {}, overrides));
  FERRY_ASSIGN_OR_RETURN(
      quantize::Recipe recipe,
      quantize::ReadRecipe(MetadataOf(file, quantize::kRecipeKey),
                           std::move(primitives)));
  FERRY_ASSIGN_OR_RETURN(const std::optional<Divergence> fault,
                         FillInWeights(file, recipe));
  if (fault) {
    return Verification{.trials = {{"the stored weights", options.devices[0],
                                    Outcome::kDiffers, fault->detail}},
                        .divergence = fault};
  }
  FERRY_ASSIGN_OR_RETURN(const Program rounded,
                         Build(*recipe.network, recipe.plan));
  FERRY_ASSIGN_OR_RETURN(
      Verification verification,
      VerifyRounded({source, recipe.network->program(), rounded}, file.path(),
                    options));
  // The file has no say in how much may be lost.
  const bool has_4_bits = std::ranges::any_of(
      recipe.plan.layers,
      [](const auto& layer) { return layer.format.bits == 4; });
  if (options.precision != DType::kI4 &&
      (has_4_bits || options.precision != DType::kI8)) {
    verification.gaps.push_back(
        absl::StrCat("whether the file may be quantized; --precision ",
                     has_4_bits ? "int4" : "int8", " says that it may"));
  }
  return verification;
}

}  // namespace

absl::StatusOr<Verification> VerifyRounded(const RoundedSource& model,
                                           const std::string& path,
                                           const VerifyOptions& options) {
  VerifyOptions settings = options;
  settings.expected.clear();
  if (IsInteger(settings.precision)) settings.precision = DType::kUnknown;
  FloatTrials floats(model);
  FERRY_ASSIGN_OR_RETURN(
      Verification verification,
      VerifyExport(model.rounded, path, settings, nullptr,
                   std::bind_front(&FloatTrials::Try, &floats)));
  if (!options.expected.empty()) floats.TryExpected(options);
  std::ranges::move(floats.trials(), std::back_inserter(verification.trials));
  return verification;
}

std::optional<absl::StatusOr<Verification>> VerifyByRecipe(
    const Program& source, const std::string& path,
    const VerifyOptions& options, const Overrides& overrides) {
  // Verification reports a file that cannot be read.
  absl::StatusOr<ModelFile> file = ModelFile::Open(path);
  if (!file.ok() || options.devices.empty() ||
      MetadataOf(*file, quantize::kRecipeKey).empty())
    return std::nullopt;
  return VerifyStored(source, *file, options, overrides);
}

}  // namespace ferry
