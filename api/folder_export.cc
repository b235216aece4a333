#include "ferry/api/folder_export.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/checkpoint_samples.h"
#include "ferry/api/folders/loader_files.h"
#include "ferry/api/overrides.h"
#include "ferry/api/quantizer_samples.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/weight_files.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

std::string StemOf(const std::string& file) {
  return std::filesystem::path(file).stem();
}

absl::Status LinkOrCopy(const std::filesystem::path& from,
                        const std::string& to) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(from, error);
  if (!error) std::filesystem::create_hard_link(file, to, error);
  if (error) std::filesystem::copy_file(from, to, error);
  return error ? absl::ErrnoToStatus(
                     error.value(), absl::StrCat("cannot copy ", from.string()))
               : absl::OkStatus();
}

}  // namespace

absl::Status CheckFolderOptions(const std::string& checkpoint,
                                const std::string& folder,
                                const ExportOptions& options) {
  FERRY_RETURN_IF_ERROR(CheckOptions(options));
  if (folder.empty() || folder.ends_with(".onnx"))
    return Invalid(
        "a checkpoint becomes a folder of several files, so its output cannot "
        "be '",
        folder, "'");
  if (IsSameFile(checkpoint, folder))
    return Invalid("writing ", folder,
                   " would change the checkpoint; choose another folder");
  if (Overrides(options.extensions).FindFileBackend(options.backend) != nullptr)
    return Invalid("the backend ", options.backend,
                   " does not write ONNX, so it cannot export a checkpoint");
  return absl::OkStatus();
}

absl::Status ForEachGraph(
    models::Checkpoint& checkpoint, Report* whole,
    const std::function<absl::Status(models::Graph&, Report*)>& run) {
  const Report blank = whole != nullptr ? Report{.detailed = whole->detailed,
                                                 .source = whole->source,
                                                 .task = checkpoint.task}
                                        : Report();
  std::vector<Report> parts;
  absl::Status status;
  for (models::Graph& graph : checkpoint.graphs) {
    if (whole != nullptr) *whole = blank;
    status = run(graph, whole);
    if (!status.ok() || &graph == &checkpoint.graphs.back()) break;
    if (whole == nullptr) continue;
    parts.push_back(*whole);
    parts.back().output = graph.file;
  }
  if (whole == nullptr) return status;
  // What the whole says must not hide a gap in a part.
  for (const Report& part : parts) {
    for (const std::string& gap : part.verification
                                      ? part.verification->NotChecked()
                                      : std::vector<std::string>())
      whole->warnings.push_back(
          absl::StrCat(part.output, ": not checked: ", gap));
  }
  whole->warnings.insert(whole->warnings.begin(), checkpoint.warnings.begin(),
                         checkpoint.warnings.end());
  whole->parts = std::move(parts);
  whole->output.clear();
  return status;
}

absl::Status ExportFolder(models::Checkpoint checkpoint,
                          const std::string& folder,
                          const ExportOptions& options,
                          const GraphObserver& observer) {
  FERRY_RETURN_IF_ERROR(CheckFolderOptions(checkpoint.folder, folder, options));
  const bool has_several = checkpoint.graphs.size() > 1;
  if (has_several &&
      (!options.outputs.empty() || !options.verification.expected.empty() ||
       !options.dynamic_axes.empty() || !options.dynamic_shapes.empty()))
    return Invalid(
        "an encoder-decoder has two graphs, so outputs, expected outputs and "
        "dynamic sizes cannot be given for it");
  FERRY_ASSIGN_OR_RETURN(const folders::OutputFolder output,
                         folders::OutputFolder::Stage(folder));
  FERRY_RETURN_IF_ERROR(folders::CopyLoaderFiles(checkpoint.folder, output));
  std::vector<std::string> files = {"config.json"};
  for (const models::Graph& graph : checkpoint.graphs)
    files.push_back(graph.file);
  FERRY_RETURN_IF_ERROR(output.CheckRoom(files));
  files.erase(files.begin());
  std::vector<std::optional<TensorFile>> samples(files.size());
  if (options.calibration) {
    FERRY_ASSIGN_OR_RETURN(samples,
                           SamplesByGraph(*options.calibration, checkpoint));
  }

  const auto export_graph = [&](models::Graph& graph,
                                Report* report) -> absl::Status {
    ExportOptions own = options;
    own.report = report;
    own.calibration = samples[&graph - checkpoint.graphs.data()];
    own.data_suffix = folders::kDataSuffix;
    // It is defined in f32.
    if (own.precision == Precision::kFp32) own.precision = Precision::kAsSource;
    if (has_several && !own.dump_passes.empty())
      absl::StrAppend(&own.dump_passes, "/", StemOf(graph.file));
    absl::StatusOr<Exported> exported = ConvertWithFacts(
        std::move(graph.program), own,
        {.is_checkpoint = true,
         .example_is_made_up = !checkpoint.has_given_example,
         .lacks_samples = options.calibration && !own.calibration});
    const absl::StatusOr<Exported::Saved> saved =
        exported.ok() ? exported->Save(output.StagedPath(graph.file))
                      : exported.status();
    const absl::Status status = output.AtFinalPath(saved.status());
    if (status.ok() && observer)
      observer(std::filesystem::path(folder) / graph.file, *exported, *saved);
    return has_several ? WithContext(status, graph.file) : status;
  };
  FERRY_RETURN_IF_ERROR(ForEachGraph(checkpoint, options.report, export_graph));
  FERRY_RETURN_IF_ERROR(folders::WriteConfigs(checkpoint, files, output));
  FERRY_RETURN_IF_ERROR(output.Publish());
  if (options.report != nullptr) options.report->output = folder;
  return absl::OkStatus();
}

absl::Status AssembleFolder(const std::string& checkpoint,
                            const std::string& graphs,
                            const std::string& folder) {
  FERRY_RETURN_IF_ERROR(CheckFolderOptions(checkpoint, folder, {}));
  FERRY_RETURN_IF_ERROR(models::FindConfig(checkpoint).status());
  const auto source_of = [&](std::string_view file) {
    return graphs / std::filesystem::path(file).filename();
  };
  std::vector<std::string> files = {std::string(models::kModelFile)};
  if (!IsPresent(source_of(files[0])))
    files = {std::string(models::kEncoderFile),
             std::string(models::kDecoderFile)};
  if (!IsPresent(source_of(files[0])))
    return absl::NotFoundError(
        absl::StrCat(graphs, " has neither model.onnx nor encoder_model.onnx"));
  FERRY_ASSIGN_OR_RETURN(const folders::OutputFolder output,
                         folders::OutputFolder::Stage(folder));
  FERRY_RETURN_IF_ERROR(folders::CopyLoaderFiles(checkpoint, output));
  for (const std::string& file : files) {
    FERRY_RETURN_IF_ERROR(LinkOrCopy(source_of(file), output.StagedPath(file)));
    if (const std::string data = file + folders::kDataSuffix;
        IsPresent(source_of(data)))
      FERRY_RETURN_IF_ERROR(
          LinkOrCopy(source_of(data), output.StagedPath(data)));
    // This finds weights that are in a file of another name.
    absl::StatusOr<ModelFile> model = ModelFile::Open(output.StagedPath(file));
    FERRY_RETURN_IF_ERROR(output.AtFinalPath(model.status()));
    for (const onnx::TensorProto& weight : model->proto().graph().initializer())
      FERRY_RETURN_IF_ERROR(WithContext(model->Tensor(weight).status(),
                                        source_of(file).string()));
  }
  FERRY_RETURN_IF_ERROR(
      folders::WriteConfigs({.folder = checkpoint}, files, output));
  return output.Publish();
}

absl::Status ExportCheckpoint(const std::string& checkpoint,
                              const std::string& folder,
                              const ExportOptions& options,
                              const std::string& task) {
  absl::StatusOr<models::Checkpoint> source =
      models::ReadCheckpoint(checkpoint, task);
  const absl::Status status =
      source.ok() ? ExportFolder(*std::move(source), folder, options)
                  : source.status();
  return options.report != nullptr ? options.report->Ended(status) : status;
}

}  // namespace ferry
