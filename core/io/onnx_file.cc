#include "ferry/core/io/onnx_file.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/onnx_functions.h"
#include "ferry/core/io/onnx_skeleton.h"
#include "ferry/core/io/tensor_proto.h"
#include "ferry/core/io/wrappers.h"
#include "onnx/onnx_pb.h"

namespace ferry {

namespace fs = std::filesystem;

ValueInfo DescribeValue(const onnx::ValueInfoProto& value) {
  ValueInfo info = {.name = value.name()};
  const onnx::TypeProto* type = &value.type();
  info.is_optional = type->has_optional_type();
  if (info.is_optional) type = &type->optional_type().elem_type();
  info.is_sequence = type->has_sequence_type();
  if (info.is_sequence) type = &type->sequence_type().elem_type();
  info.dtype = DTypeFromOnnx(type->tensor_type().elem_type());
  if (!type->tensor_type().has_shape()) return info;
  info.dims.emplace();
  for (const auto& dim : type->tensor_type().shape().dim()) {
    DeclaredDim& declared = info.dims->emplace_back();
    // Some exporters write -1 for a dynamic axis.
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      declared.size = dim.dim_value();
    }
    declared.name = dim.dim_param();
  }
  return info;
}

bool LooksLikeOnnx(std::string_view content) {
  // Field 1, ir_version, is a small number, and a later field follows it.
  if (content.size() < 4 || content[0] != 0x08) return false;
  const int field = static_cast<uint8_t>(content[2]) >> 3;
  return content[1] > 0 && content[1] < 64 && field >= 2 && field <= 8;
}

absl::StatusOr<ModelFile> ModelFile::Open(const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  return Parse(content, path);
}

absl::StatusOr<ModelFile> ModelFile::Parse(const Bytes& content,
                                           const std::string& path) {
  const std::string own_name = fs::path(path).filename();
  const std::optional<std::string> skeleton =
      ModelSkeleton(content.view(), own_name);
  auto proto = std::make_shared<onnx::ModelProto>();
  if (!skeleton || !proto->ParseFromString(*skeleton) || !proto->has_graph()) {
    if (LooksLikeOnnx(content.view()))
      return Invalid(path, " is an ONNX model that is cut short or damaged");
    const std::string wrapper = DescribeWrapper(content, {".onnx"});
    return Invalid(path, " is ",
                   wrapper.empty() ? "not an ONNX model" : wrapper);
  }
  FERRY_RETURN_IF_ERROR(WithContext(CheckFunctionCalls(*proto), path));
  ModelFile file;
  file.path_ = path;
  file.mappings_[own_name] = content;
  const onnx::GraphProto& graph = proto->graph();
  std::set<std::string_view> supplied;
  for (const auto& tensor : graph.initializer()) supplied.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer())
    supplied.insert(tensor.values().name());
  for (const auto& input : graph.input()) {
    if (supplied.contains(input.name())) continue;
    file.inputs_.push_back(DescribeValue(input));
  }
  for (const auto& output : graph.output()) {
    file.outputs_.push_back(DescribeValue(output));
  }
  file.proto_ = std::move(proto);
  return file;
}

absl::StatusOr<HostTensor> ModelFile::Tensor(const onnx::TensorProto& tensor) {
  absl::StatusOr<HostTensor> result =
      tensor.data_location() == onnx::TensorProto::EXTERNAL
          ? ExternalTensor(tensor)
          : TensorFromProto(tensor);
  if (result.ok()) return result;
  return WithContext(result.status(),
                     absl::StrCat("tensor '", tensor.name(), "'"));
}

absl::StatusOr<Bytes> ModelFile::MapLocation(const std::string& location) {
  if (const auto it = mappings_.find(location); it != mappings_.end()) {
    return it->second;
  }
  // Links are resolved first, so that they cannot lead out of the folder.
  std::error_code error;
  const fs::path folder =
      fs::weakly_canonical(fs::absolute(path_, error).parent_path(), error);
  const fs::path file = fs::weakly_canonical(folder / location, error);
  if (fs::path(location).is_absolute() || error ||
      std::ranges::mismatch(folder, file).in1 != folder.end()) {
    return absl::PermissionDeniedError(absl::StrCat(
        "its external data '", location, "' is outside the model's folder"));
  }
  if (!fs::is_regular_file(file, error)) {
    return absl::NotFoundError(absl::StrCat(
        "its external data '", location, "' is not a file beside the model"));
  }
  FERRY_ASSIGN_OR_RETURN(const Bytes bytes, MapFile(file));
  return mappings_[location] = bytes;
}

absl::StatusOr<HostTensor> ModelFile::ExternalTensor(
    const onnx::TensorProto& tensor) {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    uint64_t& number = entry.key() == "offset" ? offset : length.emplace();
    if (!absl::SimpleAtoi(entry.value(), &number)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "its ", entry.key(), " '", entry.value(), "' is not a byte count"));
    }
  }
  FERRY_ASSIGN_OR_RETURN(const Bytes file, MapLocation(location));
  if (!length) {
    FERRY_ASSIGN_OR_RETURN(length, RawSizeOf(tensor));
  }
  if (offset > file.size() || *length > file.size() - offset) {
    return absl::OutOfRangeError(absl::StrCat(
        "its ", *length, " bytes at offset ", offset, " run past the end of '",
        location, "', which has ", file.size()));
  }
  return TensorFromRaw(tensor, file.Slice(offset, *length));
}

}  // namespace ferry
