// The .pb files of ONNX's test data.
#include <climits>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/tensor_proto.h"
#include "onnx/onnx-data.pb.h"

namespace ferry {
namespace {

absl::StatusOr<HostValue> ValueOf(const onnx::TensorProto& proto) {
  return TensorFromProto(proto);
}

absl::StatusOr<HostValue> ValueOf(const onnx::SequenceProto& proto) {
  if (proto.elem_type() > onnx::SequenceProto::TENSOR)
    return absl::UnimplementedError("only sequences of tensors are supported");
  std::vector<HostTensor> items;
  for (const onnx::TensorProto& item : proto.tensor_values()) {
    FERRY_ASSIGN_OR_RETURN(items.emplace_back(), TensorFromProto(item));
  }
  return items;
}

absl::StatusOr<HostValue> ValueOf(const onnx::OptionalProto& proto) {
  if (proto.has_tensor_value()) return ValueOf(proto.tensor_value());
  if (proto.has_sequence_value()) return ValueOf(proto.sequence_value());
  return HostValue();
}

void Fill(const HostValue& value, onnx::TensorProto& proto) {
  TensorToProto(std::get<HostTensor>(value), proto);
}

void Fill(const HostValue& value, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const HostTensor& item : std::get<std::vector<HostTensor>>(value))
    TensorToProto(item, *proto.add_tensor_values());
}

void Fill(const HostValue& value, onnx::OptionalProto& proto) {
  if (std::holds_alternative<HostTensor>(value)) {
    proto.set_elem_type(onnx::OptionalProto::TENSOR);
    Fill(value, *proto.mutable_tensor_value());
  } else if (!std::holds_alternative<std::monostate>(value)) {
    proto.set_elem_type(onnx::OptionalProto::SEQUENCE);
    Fill(value, *proto.mutable_sequence_value());
  }
}

template <typename Proto>
absl::StatusOr<HostValue> Parse(std::string_view content, ValueInfo& info) {
  Proto proto;
  if (content.size() > INT_MAX || !proto.ParseFromString(content)) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is not an ", proto.GetTypeName()));
  }
  info.name = proto.name();
  return ValueOf(proto);
}

template <typename Proto>
absl::StatusOr<std::string> Serialize(const HostValue& value,
                                      const ValueInfo& info) {
  Proto proto;
  proto.set_name(info.name);
  Fill(value, proto);
  if (proto.ByteSizeLong() <= INT_MAX) return proto.SerializeAsString();
  return absl::OutOfRangeError(absl::StrCat(
      "'", info.name,
      "' is too large for a .pb file; write .npz or .safetensors"));
}

}  // namespace

absl::StatusOr<HostValue> ParseValueProto(std::string_view content,
                                          ValueInfo& info) {
  if (info.is_optional) return Parse<onnx::OptionalProto>(content, info);
  return info.is_sequence ? Parse<onnx::SequenceProto>(content, info)
                          : Parse<onnx::TensorProto>(content, info);
}

absl::StatusOr<std::string> SerializeValueProto(const HostValue& value,
                                                const ValueInfo& info) {
  if (info.is_optional || std::holds_alternative<std::monostate>(value))
    return Serialize<onnx::OptionalProto>(value, info);
  return std::holds_alternative<HostTensor>(value)
             ? Serialize<onnx::TensorProto>(value, info)
             : Serialize<onnx::SequenceProto>(value, info);
}

}  // namespace ferry
