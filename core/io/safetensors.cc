// Safetensors: the length of a JSON header, the header, and raw data.
#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/json.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/tensor/unaligned.h"
#include "nlohmann/json.hpp"

namespace ferry {
namespace {

constexpr size_t kLengthBytes = 8;

struct TypeName {
  std::string_view name;
  DType dtype;
};
constexpr TypeName kTypeNames[] = {
    {"BOOL", DType::kBool},      {"U8", DType::kU8},
    {"I8", DType::kI8},          {"U16", DType::kU16},
    {"I16", DType::kI16},        {"U32", DType::kU32},
    {"I32", DType::kI32},        {"U64", DType::kU64},
    {"I64", DType::kI64},        {"F16", DType::kF16},
    {"BF16", DType::kBF16},      {"F32", DType::kF32},
    {"F64", DType::kF64},        {"C64", DType::kC64},
    {"F8_E4M3", DType::kF8E4M3}, {"F8_E5M2", DType::kF8E5M2},
    {"F8_E8M0", DType::kF8E8M0},
};

absl::StatusOr<HostTensor> ReadEntry(const Json& entry, const Bytes& data) {
  const auto* const type =
      std::ranges::find(kTypeNames, entry["dtype"].text(), &TypeName::name);
  if (type == std::end(kTypeNames)) {
    return absl::UnimplementedError(absl::StrCat(
        "its type '", entry["dtype"].text(), "' is not supported"));
  }
  Dims shape;
  for (const Json& size : entry["shape"].items())
    shape.push_back(size.AsInt().value_or(-1));
  const std::optional<int64_t> count = CountElements(shape);
  const int64_t begin = entry["data_offsets"].at(0).AsInt().value_or(-1),
                end = entry["data_offsets"].at(1).AsInt().value_or(-1);
  if (begin < 0 || end < begin || end > std::ssize(data))
    return absl::InvalidArgumentError("its data lies outside the file");
  if (!count || *count * SizeOf(type->dtype) != end - begin)
    return absl::InvalidArgumentError("its shape does not fit its data");
  return *HostTensor::View(type->dtype, shape, DenseStrides(shape), 0,
                           data.Slice(begin, end - begin));
}

}  // namespace

bool LooksLikeSafetensors(std::string_view content) {
  return content.size() > kLengthBytes && content[kLengthBytes] == '{' &&
         LoadUnaligned<uint64_t>(&content[0]) <= UINT32_MAX;
}

absl::StatusOr<TensorFile> ReadSafetensors(const Bytes& content) {
  if (!LooksLikeSafetensors(content.view()))
    return absl::InvalidArgumentError("it has no safetensors header");
  const uint64_t start = kLengthBytes + LoadUnaligned<uint64_t>(content.data());
  if (start > content.size())
    return absl::InvalidArgumentError("it is cut short");
  FERRY_ASSIGN_OR_RETURN(const JsonDocument header,
                         JsonDocument::Parse(content.view().substr(
                             kLengthBytes, start - kLengthBytes)));
  TensorFile file = {.format = TensorFile::Format::kSafetensors};
  for (const auto& [key, entry] : header.root().members()) {
    if (key == "__metadata__") continue;
    const std::string name(key);
    const absl::StatusOr<HostTensor> tensor =
        ReadEntry(entry, content.Slice(start, content.size() - start));
    if (tensor.ok()) {
      file.tensors.push_back({name, *tensor});
    } else if (absl::IsUnimplemented(tensor.status())) {
      file.skipped.push_back({name, std::string(tensor.status().message())});
    } else {
      return WithContext(tensor.status(), absl::StrCat("tensor '", name, "'"));
    }
  }
  return file;
}

absl::Status WriteSafetensors(std::span<const NamedTensor> tensors,
                              OutputFile& file) {
  auto entries = nlohmann::ordered_json::object();
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto* const type =
        std::ranges::find(kTypeNames, tensor.dtype(), &TypeName::dtype);
    if (type == std::end(kTypeNames)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", name, "' is ", tensor.dtype(),
                       ", which safetensors lacks; write to a folder"));
    }
    entries[name] = {{"dtype", type->name},
                     {"shape", tensor.shape()},
                     {"data_offsets", {offset, offset + tensor.byte_size()}}};
    offset += tensor.byte_size();
  }
  std::string header =
      entries.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  header.append(-header.size() % kLengthBytes, ' ');  // Aligns the data.
  file.WriteAt(0, LittleEndian(header.size(), kLengthBytes) + header);
  offset = kLengthBytes + header.size();
  for (const NamedTensor& named : tensors) {
    file.WriteAt(offset, named.tensor.Dense().bytes().view());
    offset += named.tensor.byte_size();
  }
  return absl::OkStatus();
}

}  // namespace ferry
