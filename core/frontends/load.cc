#include "ferry/core/frontends/load.h"

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/inputs.h"
#include "ferry/core/frontends/look_alikes.h"
#include "ferry/core/frontends/mxnet/reader.h"
#include "ferry/core/frontends/mxnet/symbol.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/frontends/pt2/package.h"
#include "ferry/core/frontends/pt2/reader.h"
#include "ferry/core/frontends/torchscript/reader.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/ir/parser.h"

namespace ferry {
namespace {

enum class Format : uint8_t { kWithTypes, kTorchScript, kMxnet };

absl::Status CheckApplies(const LoadOptions& options, Format format) {
  if (!options.method.empty() && format != Format::kTorchScript) {
    return absl::InvalidArgumentError(
        "--method is only for a TorchScript archive");
  }
  if (!options.params.empty() && format != Format::kMxnet) {
    return absl::InvalidArgumentError(
        "--params is only for an MXNet symbol file");
  }
  return absl::OkStatus();
}

absl::StatusOr<Program> WithOptions(absl::StatusOr<Program> program,
                                    const LoadOptions& options) {
  FERRY_RETURN_IF_ERROR(program.status());
  FERRY_RETURN_IF_ERROR(CheckApplies(options, Format::kWithTypes));
  FERRY_RETURN_IF_ERROR(ApplyToInputs(options, *program));
  return program;
}

absl::StatusOr<Program> Load(const Bytes& content, const std::string& path,
                             const LoadOptions& options) {
  const std::string_view text = content.view();
  if (ZipArchive::LooksLike(text)) {
    FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(content));
    if (pt2::EnterPackage(archive))
      return WithOptions(pt2::ReadProgram(archive), options);
    if (!torchscript::EnterArchive(archive)) return ExplainArchive(archive);
    FERRY_RETURN_IF_ERROR(CheckApplies(options, Format::kTorchScript));
    return torchscript::ReadProgram(archive, options);
  }
  if (LooksLikeProgram(text)) return WithOptions(ParseProgram(text), options);
  if (!mxnet::LooksLikeSymbol(text)) return ExplainFile(content);
  FERRY_RETURN_IF_ERROR(CheckApplies(options, Format::kMxnet));
  return mxnet::ReadProgram(text, path, options);
}

}  // namespace

absl::StatusOr<Program> LoadModel(const std::string& path,
                                  const LoadOptions& options) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return absl::InvalidArgumentError(
        path + " is a folder; ExportCheckpoint reads a checkpoint");
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  return ParseModel(content, path, options);
}

absl::StatusOr<Program> ParseModel(const Bytes& content,
                                   const std::string& path,
                                   const LoadOptions& options) {
  absl::StatusOr<Program> program = Load(content, path, options);
  if (!program.ok())
    return WithContext(PointToCheckpoint(program.status(), path), path);
  content.Evict();
  return program;
}

}  // namespace ferry
