#include "ferry/api/conversion.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/backends/onnx/passes/half_precision.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/verifier.h"

namespace ferry {
namespace {

absl::StatusOr<OnnxProgram> Try(const Backend& backend, const Program& source,
                                const BackendOptions& options,
                                std::vector<Attempt>& attempts) {
  absl::StatusOr<OnnxProgram> result = backend.Export(source, options);
  attempts.push_back({std::string(backend.name()), result.status()});
  return result;
}

absl::StatusOr<OnnxProgram> DynamoOrElseLegacy(const Program& source,
                                               BackendOptions options,
                                               std::vector<Attempt>& attempts) {
  absl::StatusOr<OnnxProgram> first =
      Try(DynamoBackend(), source, options, attempts);
  if (first.ok() || HasCause(first.status(), Cause::kContradictsDeclaredSizes))
    return first;
  options.is_fallback = true;
  absl::StatusOr<OnnxProgram> second =
      Try(LegacyBackend(), source, options, attempts);
  const std::string_view reason = first.status().message();
  if (second.ok()) {
    second->warnings.insert(
        second->warnings.begin(),
        absl::StrCat("the legacy backend was used, since dynamo failed: ",
                     reason));
    return second;
  }
  if (second.status() == first.status()) return second;
  return absl::Status(
      second.status().code(),
      absl::StrCat(
          second.status().message(),
          "\nThat is the legacy backend's error. Before it, dynamo failed:\n  ",
          absl::StrReplaceAll(reason, {{"\n", "\n  "}})));
}

absl::StatusOr<OnnxProgram> RunOnnxBackend(const std::string& name,
                                           const Program& source,
                                           const BackendOptions& options,
                                           const Overrides& overrides,
                                           std::vector<Attempt>& attempts) {
  for (const auto& backend : overrides.backends()) {
    if (backend->name() != name) continue;
    FERRY_ASSIGN_OR_RETURN(OnnxProgram result,
                           Try(*backend, source, options, attempts));
    FERRY_RETURN_IF_ERROR(
        WithContext(Verify(result.program), "the backend " + name));
    return result;
  }
  if (name == "auto") return DynamoOrElseLegacy(source, options, attempts);
  return Try(name == "dynamo" ? DynamoBackend() : LegacyBackend(), source,
             options, attempts);
}

absl::StatusOr<OnnxProgram> RunFileBackend(const FileBackend& backend,
                                           const Program& source,
                                           const BackendOptions& options,
                                           std::vector<Attempt>& attempts) {
  absl::StatusOr<Primitives> primitives = backend.Convert(source, options);
  attempts.push_back({std::string(backend.name()), primitives.status()});
  FERRY_RETURN_IF_ERROR(primitives.status());
  FERRY_RETURN_IF_ERROR(
      WithContext(Verify(primitives->program),
                  absl::StrCat("the backend ", backend.name())));
  return OnnxProgram{.program = std::move(primitives->program),
                     .warnings = std::move(primitives->warnings)};
}

}  // namespace

backends::Stages FinishingStages(Precision precision,
                                 const Overrides& overrides) {
  using backends::Conversion;
  const auto convert_to_fp16 =
      [precision](Conversion& c) -> absl::StatusOr<bool> {
    if (precision == Precision::kFp32)
      c.result.metadata[std::string(kPrecisionKey)] = "fp32";
    if (precision != Precision::kFp16) return false;
    onnx_backend::ConvertToHalf(c.result);
    FERRY_RETURN_IF_ERROR(WithContext(Verify(c.program()), "the fp16 export"));
    return true;
  };
  backends::Stages stages = {
      {{"convert-to-fp16", rewrite::PassKind::kOptional}, convert_to_fp16},
      {{"define-custom-nodes"},
       [&](Conversion& c) { return overrides.DefineCustomNodes(c.result); }},
  };
  for (const CustomPass& pass : overrides.passes()) {
    if (pass.place.before.empty() && pass.place.after.empty())
      stages.push_back(backends::AsStage(pass));
  }
  return stages;
}

absl::StatusOr<OnnxProgram> RunConversion(const Program& source,
                                          const ExportOptions& options,
                                          const Overrides& overrides,
                                          rewrite::PassObserver& observer,
                                          std::vector<Attempt>& attempts) {
  const BackendOptions settings = {
      .opset = options.opset,
      .optimize = options.optimize,
      .runtime_asserts = options.runtime_asserts,
      .keep_modules = options.keep_modules,
      .overrides = &overrides,
      .target = overrides.FindTarget(options.target),
      .passes = overrides.passes(),
      .observer = &observer};
  if (const FileBackend* backend = overrides.FindFileBackend(options.backend))
    return RunFileBackend(*backend, source, settings, attempts);
  backends::Conversion conversion = {source, settings};
  FERRY_ASSIGN_OR_RETURN(
      conversion.result,
      RunOnnxBackend(options.backend, source, settings, overrides, attempts));
  FERRY_RETURN_IF_ERROR(rewrite::RunPasses(
      backends::WithPasses(FinishingStages(options.precision, overrides),
                           settings.passes),
      conversion, &observer));
  return std::move(conversion.result);
}

}  // namespace ferry
