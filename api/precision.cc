#include "ferry/api/precision.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/passes/float32.h"
#include "onnx/onnx_pb.h"

namespace ferry {

std::string_view NameOf(Precision precision) {
  constexpr std::string_view kNames[] = {"", "fp16", "fp32", "int8", "int4"};
  return kNames[static_cast<int>(precision)];
}

std::vector<std::string> ApplyFp32(Program& source, VerifyOptions& options) {
  const bool narrows = IsFloat64Model(source);
  ConvertToFloat32(narrows, source);
  for (HostTensor& output : options.expected) {
    if (IsHalf(output.dtype()) || (narrows && output.dtype() == DType::kF64))
      output = output.Cast(DType::kF32);
  }
  if (!narrows) return {};
  return {
      "the model's float64 becomes float32, also in verification, which "
      "therefore does not measure what that costs; --expected does"};
}

void FollowFp32Export(const std::string& path, Program& source,
                      VerifyOptions& options) {
  // Verification reports a file that cannot be read.
  const absl::StatusOr<ModelFile> file = ModelFile::Open(path);
  const bool is_converted =
      file.ok() && std::ranges::any_of(file->proto().metadata_props(),
                                       [](const auto& entry) {
                                         return entry.key() == kPrecisionKey &&
                                                entry.value() == "fp32";
                                       });
  if (is_converted &&
      (options.precision == DType::kF32 || !IsFloat64Model(source)))
    ApplyFp32(source, options);
}

std::string BFloat16Warning(const Program& exported) {
  std::vector<std::string> names;
  for (const auto& input : exported.graph.params) {
    if (input->dtype() == DType::kBF16) names.push_back(input->name);
  }
  const std::vector<std::string> outputs = OutputNames(exported);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (exported.graph.results[i]->dtype() == DType::kBF16)
      names.push_back(outputs[i]);
  }
  if (names.empty()) return "";
  return absl::StrCat(
      names[0],
      names.size() > 1 ? absl::StrCat(" and ", names.size() - 1, " more are")
                       : " is",
      " bfloat16, which ONNX Runtime's Python API can neither take nor return "
      "as a NumPy array; --precision fp32 converts the model");
}

}  // namespace ferry
