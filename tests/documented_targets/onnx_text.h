#ifndef FERRY_TESTS_DOCUMENTED_TARGETS_ONNX_TEXT_H_
#define FERRY_TESTS_DOCUMENTED_TARGETS_ONNX_TEXT_H_

// Files that stand for another exporter's, and what Ferry finds in them.

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/tests/support/support.h"
#include "onnx/defs/parser.h"

namespace ferry::test {

// `text` is a graph in ONNX's text syntax, without its name, and any functions.
inline onnx::ModelProto OnnxModel(std::string_view text, int opset = 20) {
  const std::string whole =
      absl::StrCat("<ir_version: 10, opset_import: [\"\": ", opset,
                   R"(, "com.microsoft": 1, "local": 1]> main )", text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

inline std::string OnnxFile(const onnx::ModelProto& model) {
  return WriteFile("other.onnx", model.SerializeAsString());
}
inline std::string OnnxFile(std::string_view text, int opset = 20) {
  return OnnxFile(OnnxModel(text, opset));
}

inline const onnx_backend::Target& TargetNamed(std::string_view name) {
  return *Overrides(nullptr).FindTarget(name);
}

// The remedy of each row that stands in the way. Unless `trusts_ferry`, the
// file is taken for another exporter's.
inline std::map<std::string, Inspection::Remedy> ObstaclesIn(
    const std::string& path, std::string_view target,
    bool trusts_ferry = true) {
  const absl::StatusOr<Inspection> found =
      InspectFile(path, TargetNamed(target),
                  trusts_ferry ? onnx_backend::BuiltInTargets()
                               : std::vector<const onnx_backend::Target*>());
  EXPECT_OK(found);
  std::map<std::string, Inspection::Remedy> rows;
  if (!found.ok()) return rows;
  for (const Inspection::Obstacle& each : found->obstacles)
    rows[each.row] = each.remedy;
  return rows;
}

}  // namespace ferry::test

#endif  // FERRY_TESTS_DOCUMENTED_TARGETS_ONNX_TEXT_H_
