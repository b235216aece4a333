// What `CheckOptions` refuses before any work is done.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/conversion.h"
#include "ferry/api/precision.h"
#include "ferry/backends/dynamo/dynamo.h"
#include "ferry/backends/legacy/legacy.h"
#include "ferry/backends/onnx/pipeline.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/lists.h"

namespace ferry {
namespace {

absl::Status CheckName(std::string_view kind, std::string_view name,
                       const std::vector<std::string_view>& names) {
  for (const std::string_view each : names) {
    if (std::ranges::count(names, each) > 1)
      return absl::AlreadyExistsError(
          absl::StrCat("the ", kind, " name '", each, "' is taken"));
  }
  if (std::ranges::count(names, name) > 0) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("there is no ", kind, " '", name, "'; the ", kind,
                   "s are: ", absl::StrJoin(names, ", ")));
}

absl::Status CheckNothingOfOnnx(const ExportOptions& options) {
  const ExportOptions plain;
  const VerifyOptions& verification = options.verification;
  const std::pair<bool, std::string_view> settings[] = {
      {options.target != plain.target, "a target"},
      {options.precision == Precision::kFp16 || IsQuantized(options.precision),
       "a precision"},
      {options.aten_fallback, "the ATen fallback"},
      {!options.keep_modules.empty(), "modules to keep"},
      {options.external_data, "external data"},
      {options.source_locations, "source locations"},
      {options.infer_shapes, "shape inference"},
      {verification.devices != plain.verification.devices, "a device"},
      {verification.thorough, "thorough verification"},
      {!verification.cut_out.empty(), "a cut-out"}};
  for (const auto& [given, what] : settings) {
    if (given)
      return Invalid("the backend ", options.backend,
                     " does not write ONNX, so it cannot take ", what);
  }
  return absl::OkStatus();
}

absl::Status CheckBackend(const ExportOptions& options,
                          const Overrides& overrides) {
  FERRY_RETURN_IF_ERROR(
      CheckName("backend", options.backend, overrides.BackendNames()));
  if (options.backend == "dynamo")
    return onnx_backend::CheckOpset("dynamo", dynamo::kFirstOpset,
                                    options.opset);
  if (options.backend == "legacy" || options.backend == "auto")
    return onnx_backend::CheckOpset("legacy", legacy::kFirstOpset,
                                    options.opset);
  return overrides.FindFileBackend(options.backend) != nullptr
             ? CheckNothingOfOnnx(options)
             : absl::OkStatus();
}

absl::Status CheckPrecision(const ExportOptions& options,
                            const onnx_backend::Target& target) {
  if (options.precision != Precision::kFp16 &&
      !IsQuantized(options.precision) &&
      (options.calibration || options.max_error)) {
    return Invalid(options.calibration ? "calibration" : "an error budget",
                   " needs the precision fp16, int8 or int4");
  }
  if (options.max_error &&
      (!std::isfinite(*options.max_error) || *options.max_error <= 0))
    return Invalid("the error budget must be a positive number");
  const bool is_int4 = options.precision == Precision::kInt4;
  // The default opset is raised where it has to be.
  if (IsQuantized(options.precision) &&
      options.opset < (is_int4 && !target.quantization.packs_blocks
                           ? ExportOptions().opset
                           : 13)) {
    return Invalid(NameOf(options.precision), " needs opset ",
                   is_int4 && !target.quantization.packs_blocks ? 21 : 13,
                   " or later for the target ", target.name);
  }
  return absl::OkStatus();
}

// A place may be beside the pass of a target that this export does not use.
absl::Status CheckPlaces(const Overrides& overrides) {
  std::vector<CustomPass> passes = overrides.passes();
  for (const onnx_backend::Target* target : overrides.targets())
    passes.insert(passes.end(), target->passes.begin(), target->passes.end());
  if (passes.empty()) return absl::OkStatus();
  const PrecisionPlan no_plan;
  std::vector<std::string> names;
  for (const onnx_backend::Target* target : overrides.targets()) {
    backends::Stages stages =
        onnx_backend::ThenToOnnx(dynamo::Preparation(), target);
    std::ranges::move(FinishingStages(Precision::kAsSource, no_plan, overrides),
                      std::back_inserter(stages));
    for (const backends::Stage& stage :
         backends::WithPasses(stages, overrides.passes()))
      AddOnce(stage.info.name, names);
  }
  for (const auto& [name, run, place] : passes) {
    if (!place.before.empty() && !place.after.empty())
      return Invalid("the pass ", name, " names two places");
    if (place.before == "elaborate")
      return Invalid("the pass ", name,
                     " cannot run before elaborate, which makes the graph");
    const std::string neighbour = place.before + place.after;
    if (std::ranges::count(names, name) == 0 ||
        (!neighbour.empty() && std::ranges::count(names, neighbour) == 0)) {
      return absl::NotFoundError(absl::StrCat(
          "the pass ", name, " cannot be placed beside '", neighbour,
          "'; the passes are: ", absl::StrJoin(names, ", ")));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptions(const ExportOptions& options) {
  const VerifyOptions& given = options.verification;
  if (!options.verify && (given.rtol || given.atol || !given.cut_out.empty() ||
                          given.devices != VerifyOptions().devices)) {
    return absl::InvalidArgumentError(
        "verification is off, but a device, tolerance or cut-out is given for "
        "it");
  }
  if (!options.verify &&
      (given.strict || given.thorough || !given.expected.empty())) {
    return absl::InvalidArgumentError(
        "verification is off, but it is asked to be strict or thorough, or is "
        "given expected outputs");
  }
  if (!options.dynamic_shapes.empty() && !options.dynamic_axes.empty())
    return absl::InvalidArgumentError(
        "dynamic_shapes and dynamic_axes are both given");
  if (options.data_suffix.empty() ||
      options.data_suffix.find('/') != std::string::npos)
    return Invalid("the data suffix must be part of a file's name, unlike '",
                   options.data_suffix, "'");
  const Overrides overrides(options.extensions, options.aten_fallback);
  FERRY_RETURN_IF_ERROR(CheckBackend(options, overrides));
  std::vector<std::string_view> targets;
  for (const onnx_backend::Target* target : overrides.targets())
    targets.push_back(target->name);
  FERRY_RETURN_IF_ERROR(CheckName("target", options.target, targets));
  FERRY_RETURN_IF_ERROR(
      CheckPrecision(options, *overrides.FindTarget(options.target)));
  return CheckPlaces(overrides);
}

}  // namespace ferry
