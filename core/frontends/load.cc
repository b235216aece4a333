#include "ferry/core/frontends/load.h"

#include <string_view>

#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/archive/zip.h"
#include "ferry/core/frontends/look_alikes.h"
#include "ferry/core/frontends/pt2/package.h"
#include "ferry/core/frontends/pt2/reader.h"
#include "ferry/core/ir/parser.h"

namespace ferry {
namespace {

absl::StatusOr<Program> Load(const Bytes& content) {
  if (ZipArchive::LooksLike(content.view())) {
    FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(content));
    if (pt2::EnterPackage(archive)) return pt2::ReadProgram(archive);
    return ExplainArchive(archive);
  }
  if (LooksLikeProgram(content.view())) return ParseProgram(content.view());
  return ExplainFile(content.view());
}

}  // namespace

absl::StatusOr<Program> LoadModel(const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  return ParseModel(content, path);
}

absl::StatusOr<Program> ParseModel(const Bytes& content,
                                   const std::string& path) {
  absl::StatusOr<Program> program = Load(content);
  if (!program.ok()) return WithContext(program.status(), path);
  content.Evict();
  return program;
}

}  // namespace ferry
