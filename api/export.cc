#include "ferry/api/export.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/conversion.h"
#include "ferry/api/inspection/inspection.h"
#include "ferry/api/overrides.h"
#include "ferry/api/pass_replay.h"
#include "ferry/api/precision.h"
#include "ferry/api/quantized_verification.h"
#include "ferry/api/quantizer.h"
#include "ferry/api/report/contents.h"
#include "ferry/api/report/describe.h"
#include "ferry/api/staged_files.h"
#include "ferry/api/verify_file.h"
#include "ferry/backends/onnx/targets/file_limits.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/backends/onnx/writer/writer.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/printer.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/passes/explicit_state.h"
#include "ferry/core/passes/select_outputs.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/verify/arbitrary_bases.h"
#include "ferry/runtime/verify/on_example.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/verify.h"

namespace ferry {
namespace {

std::string TemporaryPath() {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) / "model.onnx";
}

}  // namespace

struct Exported::State {
  // Files that are complete, but not at their path yet.
  struct StagedExport {
    std::string path;  // Where they can be read meanwhile.
    Exported::Saved saved;
    std::function<absl::Status()> publish;  // It owns them.
  };

  void Announce(std::string_view stage) const {
    if (options.progress) options.progress(stage);
  }

  absl::Status Prepare() {
    FERRY_RETURN_IF_ERROR(CheckOptions(options));
    FERRY_RETURN_IF_ERROR(ferry::Verify(source));
    FERRY_RETURN_IF_ERROR(options.dynamic_shapes.Declare(source));
    FERRY_RETURN_IF_ERROR(DynamicShapes(options.dynamic_axes).Declare(source));
    FERRY_RETURN_IF_ERROR(CheckExpected(source, options.verification));
    if (!options.outputs.empty()) FERRY_RETURN_IF_ERROR(KeepOutputs());
    if (options.explicit_state)
      FERRY_RETURN_IF_ERROR(ExposeState(source, &overrides));
    if (options.precision == Precision::kFp32)
      source_warnings = ApplyFp32(source, options.verification);
    FERRY_RETURN_IF_ERROR(
        verify::CheckIndependentOfBases(source, overrides.runner()));
    return CheckSizeOblivious(source, options.size_oblivious);
  }

  absl::Status Quantize(const SourceFacts& facts) {
    if (!MeasuresPrecision(options)) return absl::OkStatus();
    FERRY_ASSIGN_OR_RETURN(
        quantizer, Quantizer::Prepare(source, options, overrides, facts));
    std::ranges::copy(quantizer->warnings(),
                      std::back_inserter(source_warnings));
    return quantizer->Choose(
        [&](const PrecisionPlan& plan) -> absl::StatusOr<double> {
          PassLog log;
          std::vector<Attempt> unused;
          FERRY_ASSIGN_OR_RETURN(
              const OnnxProgram model,
              RunConversion(source, options, overrides, plan, log, unused));
          const absl::StatusOr<StagedModel> staged =
              StagedModel::Write(model, TemporaryPath());
          // A weight is beyond the range of f16.
          if (absl::IsOutOfRange(staged.status())) return INFINITY;
          FERRY_RETURN_IF_ERROR(staged.status());
          return quantizer->Measure(staged->staged_path());
        });
  }

  absl::StatusOr<OnnxProgram> Convert(PassLog& log,
                                      std::vector<Attempt>& tries) const {
    const PrecisionPlan none;
    return RunConversion(source, options, overrides,
                         quantizer ? quantizer->plan() : none, log, tries);
  }

  // What the file is compared with.
  const Program& reference() const {
    return quantizer && quantizer->rounded() != nullptr ? *quantizer->rounded()
                                                        : source;
  }

  absl::Status MeasureError(const StagedExport& staged) const {
    if (!quantizer || quantizer->summary().error) return absl::OkStatus();
    Announce("measuring the error");
    return quantizer->Measure(staged.path).status();
  }

  absl::Status KeepOutputs() {
    const std::vector<Value*> all = source.graph.results;
    FERRY_RETURN_IF_ERROR(SelectOutputs(options.outputs, source));
    std::vector<HostTensor>& expected = options.verification.expected;
    const std::vector<HostTensor> given = std::exchange(expected, {});
    for (const Value* kept : source.graph.results) {
      const size_t index = std::ranges::find(all, kept) - all.begin();
      if (index < given.size()) expected.push_back(given[index]);
    }
    return absl::OkStatus();
  }

  // The type that the export computes in where the source's is more precise.
  DType LeastPrecision() const {
    if (options.precision == Precision::kFp16) return DType::kF16;
    return onnx.loses_precision &&
                   options.verification.precision == DType::kUnknown
               ? DType::kF32
               : options.verification.precision;
  }

  // Lists the graph in the report. Only running a backend changes that.
  void Describe() const {
    if (options.report == nullptr) return;
    if (onnx.program.graph.results.empty())
      return DescribeSource(source, &overrides, *options.report);
    DescribeExport(onnx, *options.report);
    if (file_backend() == nullptr)
      DescribeContents(source, onnx.program, *options.report);
  }

  // Brings the report up to date with a step that ended so.
  absl::Status Reported(const absl::Status& status) const {
    if (options.report == nullptr) return status;
    Report& report = *options.report;
    report.attempts = attempts;
    report.warnings = onnx.warnings;
    report.verification = verification;
    if (quantizer) report.quantization = quantizer->summary();
    if (options.target != ExportOptions().target)
      report.target = options.target;
    return report.Ended(status);
  }

  absl::StatusOr<Saved> Save(const std::string& path) {
    FERRY_ASSIGN_OR_RETURN(const StagedExport staged, Stage(path));
    if (options.verify) FERRY_RETURN_IF_ERROR(Check(staged, path));
    FERRY_RETURN_IF_ERROR(MeasureError(staged));
    FERRY_RETURN_IF_ERROR(staged.publish());
    return staged.saved;
  }

  absl::Status RunBackend() {
    Announce("converting");
    PassLog log;
    if (!options.dump_passes.empty()) {
      FERRY_ASSIGN_OR_RETURN(
          log.dump, rewrite::PassDump::Start(options.dump_passes, source));
    }
    FERRY_ASSIGN_OR_RETURN(onnx, Convert(log, attempts));
    FERRY_RETURN_IF_ERROR(CheckLimits({}));
    std::ranges::copy(source_warnings, std::back_inserter(onnx.warnings));
    if (std::string warning = BFloat16Warning(onnx.program);
        !warning.empty() && file_backend() == nullptr)
      onnx.warnings.push_back(std::move(warning));
    passes = std::move(log);
    verification.reset();
    session.reset();
    scratch.reset();
    return absl::OkStatus();
  }

  const onnx_backend::Target& target() const {
    return *overrides.FindTarget(options.target);
  }

  absl::Status CheckLimits(const std::vector<int64_t>& file_bytes) const {
    onnx_backend::FileFacts facts = onnx_backend::FactsOf(onnx);
    facts.file_bytes = file_bytes;
    return onnx_backend::CheckLimits(target(), facts);
  }

  const FileBackend* file_backend() const {
    return overrides.FindFileBackend(options.backend);
  }

  absl::StatusOr<StagedExport> Stage(const std::string& path) {
    if (file_backend() != nullptr) {
      Announce("writing");
      FERRY_ASSIGN_OR_RETURN(
          const std::shared_ptr<StagedFiles> files,
          StagedFiles::Write(*file_backend(), onnx.program, path));
      return StagedExport{files->staged_path(), {files->byte_size()}, [files] {
                            return files->Publish();
                          }};
    }
    const auto progress = [&](double share) {
      Announce(absl::StrCat("writing, ", static_cast<int>(share * 100), "%"));
    };
    FERRY_ASSIGN_OR_RETURN(
        StagedModel written,
        StagedModel::Write(
            onnx, path,
            {.external_data = options.external_data,
             .source_locations = options.source_locations,
             .infer_shapes = options.infer_shapes,
             .progress = progress,
             .data_suffix = options.data_suffix,
             .admit = std::bind_front(&State::CheckLimits, this)}));
    FERRY_RETURN_IF_ERROR(
        CheckWrittenFile(onnx, written.staged_path(), target()));
    if (!written.warning().empty()) AddOnce(written.warning(), onnx.warnings);
    const auto model = std::make_shared<StagedModel>(std::move(written));
    return StagedExport{model->staged_path(),
                        {model->byte_size(), model->has_external_data()},
                        [model] { return model->Publish(); }};
  }

  absl::Status StageScratch() {
    if (scratch) return absl::OkStatus();
    FERRY_ASSIGN_OR_RETURN(scratch, Stage(TemporaryPath()));
    return absl::OkStatus();
  }

  // `destination` is the path that the files were staged for.
  absl::Status Check(const StagedExport& staged,
                     const std::string& destination) {
    VerifyOptions settings = options.verification;
    settings.profile |= options.report != nullptr && options.report->detailed;
    settings.precision = LeastPrecision();
    if (options.progress)
      settings.progress = [&](std::string_view inputs) {
        Announce(absl::StrCat("verifying at ", inputs));
      };
    if (file_backend() != nullptr) {
      const auto run = [&](std::span<const HostTensor> inputs) {
        return file_backend()->Run(staged.path, inputs);
      };
      verification = verify::CompareOnExample(source, options.backend, run,
                                              settings, overrides.runner());
    } else {
      FERRY_ASSIGN_OR_RETURN(verification, CompareFile(staged.path, settings));
      if (DiffersFromSource())
        verification->passes_at_fault = Blame(settings, destination);
    }
    if (verification->outcome() == Outcome::kDiffers)
      return absl::DataLossError(verification->DescribeDifference() +
                                 LikelyCause());
    return settings.strict ? verify::RequireAllChecked(*verification)
                           : absl::OkStatus();
  }

  absl::StatusOr<Verification> CompareFile(const std::string& path,
                                           VerifyOptions& settings) const {
    const auto compare = [&] {
      return &reference() == &source
                 ? VerifyExport(source, path, settings, overrides.runner())
                 : VerifyRounded({source, quantizer->primitives(), reference()},
                                 path, settings);
    };
    return CompareInTargetRuntimeToo(
        compare, target().device,
        quantizer && quantizer->IsTooLargeForOtherRuntimes(), settings);
  }

  // Warnings are not shown after a failure, but this one may explain it.
  std::string LikelyCause() const {
    std::string lines;
    for (const std::string& warning : onnx.warnings) {
      if (warning.find("loses precision") != std::string::npos)
        absl::StrAppend(&lines, "\n  note    ", warning);
    }
    return lines;
  }

  // A difference from the expected outputs alone is no pass's fault.
  bool DiffersFromSource() const {
    return std::ranges::any_of(verification->trials, [](const Trial& trial) {
      return trial.outcome == Outcome::kDiffers &&
             trial.inputs != verify::kExpectedTrial;
    });
  }

  std::vector<std::string> Blame(VerifyOptions settings,
                                 const std::string& destination) const {
    Announce("looking for the pass at fault");
    settings.cut_out.clear();
    settings.expected.clear();
    settings.profile = false;
    settings.progress = nullptr;
    const auto convert = [&](PassLog& log) {
      std::vector<Attempt> unused;
      return Convert(log, unused);
    };
    const auto verify =
        [&](const OnnxProgram& model,
            const Program& against) -> absl::StatusOr<Verification> {
      FERRY_ASSIGN_OR_RETURN(const StagedModel staged,
                             StagedModel::Write(model, destination));
      return VerifyExport(against, staged.staged_path(), settings,
                          overrides.runner());
    };
    return FindPassesAtFault(
        reference(), passes,
        {convert, verify,
         std::ranges::any_of(settings.devices, runtime::IsExternalDevice)});
  }

  Program source;
  ExportOptions options;
  const Overrides overrides{options.extensions, options.aten_fallback};
  std::vector<std::string> source_warnings;
  std::unique_ptr<Quantizer> quantizer;
  std::vector<Attempt> attempts;
  OnnxProgram onnx;
  std::optional<Verification> verification;
  PassLog passes;
  std::optional<StagedExport> scratch;
  std::unique_ptr<runtime::Session> session;  // Of `scratch`.
  std::string session_device;
};

Exported::Exported(std::unique_ptr<State> state) : state_(std::move(state)) {}
Exported::Exported(Exported&&) noexcept = default;
Exported& Exported::operator=(Exported&&) noexcept = default;
Exported::~Exported() = default;

absl::StatusOr<Exported> Exported::Convert(Program source,
                                           const ExportOptions& options) {
  return ConvertWithFacts(std::move(source), options, {});
}

absl::StatusOr<Exported> ConvertWithFacts(Program source,
                                          const ExportOptions& options,
                                          const SourceFacts& facts) {
  using State = Exported::State;
  auto state = std::make_unique<State>(State{std::move(source), options});
  absl::Status status = state->Prepare();
  if (status.ok()) status = state->Quantize(facts);
  if (status.ok()) status = state->RunBackend();
  state->Describe();
  FERRY_RETURN_IF_ERROR(state->Reported(status));
  return Exported(std::move(state));
}

const std::vector<Attempt>& Exported::attempts() const {
  return state_->attempts;
}
const std::vector<Assumption>& Exported::assumptions() const {
  return state_->onnx.program.assumptions;
}
const std::vector<std::string>& Exported::warnings() const {
  return state_->onnx.warnings;
}
const Verification* Exported::verification() const {
  return state_->verification ? &*state_->verification : nullptr;
}
const Quantization* Exported::quantization() const {
  return state_->quantizer ? &state_->quantizer->summary() : nullptr;
}
const Program& Exported::source() const { return state_->source; }
const OnnxProgram& Exported::onnx() const { return state_->onnx; }
std::string Exported::ToString() const {
  return Print(state_->onnx.program, {.locations = false});
}

// The optimizer works before sizes become nodes, so the backend runs again.
absl::Status Exported::Optimize() {
  if (std::exchange(state_->options.optimize, true)) return absl::OkStatus();
  const std::vector<Attempt> earlier = std::exchange(state_->attempts, {});
  absl::Status status = state_->RunBackend();
  if (status.ok()) {
    state_->Describe();
  } else {
    state_->attempts = earlier;
    state_->options.optimize = false;
  }
  return status;
}

absl::StatusOr<Exported::Saved> Exported::Save(const std::string& path) {
  absl::StatusOr<Saved> saved = state_->Save(path);
  FERRY_RETURN_IF_ERROR(state_->Reported(saved.status()));
  if (Report* report = state_->options.report) {
    report->output = path;
    report->bytes = saved->bytes;
  }
  return saved;
}

absl::Status Exported::Verify() {
  absl::Status status = state_->StageScratch();
  if (status.ok()) status = state_->Check(*state_->scratch, TemporaryPath());
  if (status.ok()) status = state_->MeasureError(*state_->scratch);
  return state_->Reported(status);
}

absl::StatusOr<std::vector<HostTensor>> Exported::Run(
    std::span<const HostTensor> inputs, const std::string& device) {
  State& state = *state_;
  FERRY_RETURN_IF_ERROR(state.StageScratch());
  if (state.file_backend() != nullptr)
    return state.file_backend()->Run(state.scratch->path, inputs);
  if (state.session == nullptr || state.session_device != device) {
    FERRY_ASSIGN_OR_RETURN(
        state.session,
        runtime::Session::Open(
            state.scratch->path,
            {.device = device,
             .onnxruntime_library =
                 state.options.verification.onnxruntime_library,
             .openvino_library = state.options.verification.openvino_library}));
    state.session_device = device;
  }
  return state.session->Run(inputs);
}

absl::StatusOr<Exported> Export(Program source, const std::string& path,
                                const ExportOptions& options) {
  FERRY_ASSIGN_OR_RETURN(Exported exported,
                         Exported::Convert(std::move(source), options));
  if (!path.empty()) {
    FERRY_RETURN_IF_ERROR(exported.Save(path).status());
  } else if (options.verify) {
    FERRY_RETURN_IF_ERROR(exported.Verify());
  }
  return exported;
}

}  // namespace ferry
