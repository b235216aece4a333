#include "ferry/api/conversion.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/precision.h"
#include "ferry/backends/onnx/passes/half_precision.h"
#include "ferry/backends/onnx/quantize/build.h"
#include "ferry/backends/onnx/quantize/recipe.h"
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

constexpr char kLastPreparation[] = "store-codes";

// The network was made from what the passes before this one give.
CustomPass QuantizePass(Precision precision, const PrecisionPlan& plan) {
  const auto run = [precision, &plan](OnnxProgram& model) -> absl::Status {
    FERRY_ASSIGN_OR_RETURN(model.program, Build(*plan.network, plan.plan));
    model.metadata[std::string(kPrecisionKey)] = NameOf(precision);
    model.metadata[std::string(quantize::kRecipeKey)] = plan.recipe;
    return absl::OkStatus();
  };
  return {kQuantizePass, run, {.after = kLastPreparation}};
}

// Passes rename and rearrange a weight, but keep its name's start or its bytes.
bool StaysF32(const PrecisionPlan& plan, const std::string& name,
              const HostTensor& elements) {
  for (size_t i = 0; i < plan.plan.layers.size(); ++i) {
    const quantize::Layer& layer = plan.network->layers()[i];
    if (plan.plan.layers[i].format == quantize::Format() &&
        (elements.Overlaps(layer.weight) || name == layer.name ||
         name.starts_with(layer.name + ".")))
      return true;
  }
  return false;
}

class UntilPrepared : public rewrite::PassObserver {
 public:
  bool Skips(const rewrite::PassInfo& /*pass*/) override { return prepared_; }
  absl::Status After(const rewrite::PassInfo& pass, bool /*changed*/,
                     const Program& /*program*/) override {
    prepared_ = pass.name == kLastPreparation;
    return absl::OkStatus();
  }
  bool prepared() const { return prepared_; }

 private:
  bool prepared_ = false;
};

}  // namespace

backends::Stages FinishingStages(Precision precision, const PrecisionPlan& plan,
                                 const Overrides& overrides) {
  using backends::Conversion;
  const auto convert_to_fp16 = [precision,
                                &plan](Conversion& c) -> absl::StatusOr<bool> {
    if (precision == Precision::kFp32)
      c.result.metadata[std::string(kPrecisionKey)] = "fp32";
    if (precision != Precision::kFp16) return false;
    onnx_backend::ConvertToHalf(c.result,
                                std::bind_front(StaysF32, std::cref(plan)));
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
                                          const PrecisionPlan& plan,
                                          rewrite::PassObserver& observer,
                                          std::vector<Attempt>& attempts) {
  BackendOptions settings = {.opset = options.opset,
                             .optimize = options.optimize,
                             .runtime_asserts = options.runtime_asserts,
                             .keep_modules = options.keep_modules,
                             .overrides = &overrides,
                             .target = overrides.FindTarget(options.target),
                             .passes = overrides.passes(),
                             .observer = &observer};
  if (IsQuantized(options.precision) && plan.network != nullptr) {
    settings.passes.insert(settings.passes.begin(),
                           QuantizePass(options.precision, plan));
  }
  if (const FileBackend* backend = overrides.FindFileBackend(options.backend))
    return RunFileBackend(*backend, source, settings, attempts);
  backends::Conversion conversion = {source, settings};
  FERRY_ASSIGN_OR_RETURN(
      conversion.result,
      RunOnnxBackend(options.backend, source, settings, overrides, attempts));
  FERRY_RETURN_IF_ERROR(rewrite::RunPasses(
      backends::WithPasses(FinishingStages(options.precision, plan, overrides),
                           settings.passes),
      conversion, &observer));
  return std::move(conversion.result);
}

absl::StatusOr<Program> PrimitivesOf(const Program& source,
                                     const ExportOptions& options,
                                     const Overrides& overrides) {
  UntilPrepared observer;
  std::vector<Attempt> unused;
  FERRY_ASSIGN_OR_RETURN(
      OnnxProgram result,
      RunConversion(source, options, overrides, {}, observer, unused));
  if (observer.prepared()) return std::move(result.program);
  return absl::UnimplementedError(
      absl::StrCat("the backend ", options.backend,
                   " does not run Ferry's passes, so it cannot quantize"));
}

}  // namespace ferry
