#include "ferry/core/io/onnx_skeleton.h"

#include <cstdint>

#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

constexpr size_t kLargeBytes = 16 << 10;
constexpr int kMaxDepth = 100;  // Protobuf's own limit.

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
enum class Message { kModel, kFunction, kGraph, kNode, kAttribute, kTensor };

// The fields through which a model holds tensors.
constexpr struct {
  Message parent;
  uint64_t field;
  Message child;
} kRoutes[] = {
    {Message::kModel, onnx::ModelProto::kGraphFieldNumber, Message::kGraph},
    {Message::kModel, onnx::ModelProto::kFunctionsFieldNumber,
     Message::kFunction},
    {Message::kFunction, onnx::FunctionProto::kNodeFieldNumber, Message::kNode},
    {Message::kGraph, onnx::GraphProto::kNodeFieldNumber, Message::kNode},
    {Message::kGraph, onnx::GraphProto::kInitializerFieldNumber,
     Message::kTensor},
    {Message::kNode, onnx::NodeProto::kAttributeFieldNumber,
     Message::kAttribute},
    {Message::kAttribute, onnx::AttributeProto::kTFieldNumber,
     Message::kTensor},
    {Message::kAttribute, onnx::AttributeProto::kGFieldNumber, Message::kGraph},
};

std::optional<Message> ChildOf(Message parent, uint64_t field) {
  for (const auto& route : kRoutes) {
    if (route.parent == parent && route.field == field) return route.child;
  }
  return std::nullopt;
}

std::optional<uint64_t> TakeVarint(std::string_view& in) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// The bytes of a field's value; empty for a varint.
std::optional<std::string_view> TakePayload(uint64_t tag,
                                            std::string_view& in) {
  std::optional<uint64_t> size;
  const uint64_t type = tag & 7;
  if (type == kVarint && TakeVarint(in)) size = 0;
  if (type == kFixed64) size = 8;
  if (type == kFixed32) size = 4;
  if (type == kDelimited) size = TakeVarint(in);
  if (!size || *size > in.size()) return std::nullopt;
  const std::string_view payload = in.substr(0, *size);
  in.remove_prefix(*size);
  return payload;
}

struct Copier {
  std::string ReferenceTo(std::string_view data) const {
    onnx::TensorProto tensor;
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto add = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto* entry = tensor.add_external_data();
      entry->set_key(key);
      entry->set_value(value);
    };
    add("location", location);
    add("offset", std::to_string(data.data() - start));
    add("length", std::to_string(data.size()));
    return tensor.SerializeAsString();
  }

  std::optional<std::string> Copy(Message kind, std::string_view in,
                                  int depth) const {
    std::string out, reference;
    while (!in.empty()) {
      const char* const field_start = in.data();
      const std::optional<uint64_t> tag = TakeVarint(in);
      const auto payload = tag ? TakePayload(*tag, in) : std::nullopt;
      if (!payload || depth > kMaxDepth) return std::nullopt;
      const uint64_t field = *tag >> 3;
      const bool large = payload->size() >= kLargeBytes;
      if (large && kind == Message::kTensor &&
          field == onnx::TensorProto::kRawDataFieldNumber) {
        reference = ReferenceTo(*payload);
      } else if (const auto child = ChildOf(kind, field); child && large) {
        const auto copy = Copy(*child, *payload, depth + 1);
        if (!copy) return std::nullopt;
        AppendVarint(*tag, out);
        AppendVarint(copy->size(), out);
        out += *copy;
      } else {
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
        out.append(field_start, in.data());
      }
    }
    // It comes last so as to override a data_location that is spelled out.
    out += reference;
    return out;
  }

  const char* start;
  const std::string& location;
};

}  // namespace

std::optional<std::string> ModelSkeleton(std::string_view model,
                                         const std::string& location) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  return Copier{model.data(), location}.Copy(Message::kModel, model, 0);
}

}  // namespace ferry
