#ifndef FERRY_API_INSPECTION_INSPECTION_H_
#define FERRY_API_INSPECTION_INSPECTION_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/backend.h"

namespace ferry {

// What stands between an ONNX file, from any exporter, and a target's runtime.
// docs/command-line.md has the JSON form.
struct Inspection {
  // What an export with Ferry does about an obstacle.
  enum class Remedy : uint8_t { kRewrite, kDeclare, kNone, kUnknown };
  // What the file lacks, for want of which a node was not judged.
  enum class Missing : uint8_t { kType, kRank, kSize, kDefinition };

  struct FileNode {
    std::string name, op;
    Location location;
  };
  struct Obstacle {
    std::string row, reason, seen_in;
    Remedy remedy = Remedy::kNone;
    std::vector<FileNode> nodes;
    std::string excess;  // In place of nodes, for a limit on the whole file.
  };
  struct NotJudged {
    Missing missing = Missing::kType;
    std::vector<std::string> rows;
    std::vector<FileNode> nodes;
  };

  // `status` and `exit_code` say how the command ended.
  std::string ToJson(const absl::Status& status, int exit_code) const;

  std::string source, target;
  std::string made_for;  // The file's target, if Ferry made it.
  int opset = 0;
  std::string warning;  // The target's.
  std::vector<Obstacle> obstacles;
  std::vector<NotJudged> not_judged;
};

// `known` are the targets that Ferry may have made the file for.
absl::StatusOr<Inspection> InspectFile(
    const std::string& path, const onnx_backend::Target& target,
    std::span<const onnx_backend::Target* const> known);

// The rows of an export do not see into the nodes and functions that a user
// supplies. If `model` has any, and the target has rows for a written file,
// this refuses the first obstacle in the file at `path`.
absl::Status CheckWrittenFile(const OnnxProgram& model, const std::string& path,
                              const onnx_backend::Target& target);

}  // namespace ferry

#endif  // FERRY_API_INSPECTION_INSPECTION_H_
