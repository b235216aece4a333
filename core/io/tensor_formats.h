// The formats behind tensor_files.h. Their errors do not name the file.
#ifndef FERRY_CORE_IO_TENSOR_FORMATS_H_
#define FERRY_CORE_IO_TENSOR_FORMATS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/base/files.h"
#include "ferry/core/io/value_files.h"

namespace ferry {

// The error is Unimplemented for what may be sound, but is no tensor.
absl::StatusOr<HostTensor> ReadNpy(const Bytes& content);
absl::StatusOr<TensorFile> ReadNpz(const Bytes& content);
absl::Status WriteNpz(std::span<const NamedTensor> tensors, OutputFile& file);

bool LooksLikeSafetensors(std::string_view content);
absl::StatusOr<TensorFile> ReadSafetensors(const Bytes& content);
absl::Status WriteSafetensors(std::span<const NamedTensor> tensors,
                              OutputFile& file);

// One TensorProto, SequenceProto or OptionalProto, as `info` says. Reading sets
// the name in `info`.
absl::StatusOr<HostValue> ParseValueProto(std::string_view content,
                                          ValueInfo& info);
absl::StatusOr<std::string> SerializeValueProto(const HostValue& value,
                                                const ValueInfo& info);

// The low `size` bytes, least significant first.
inline std::string LittleEndian(uint64_t number, size_t size) {
  return {reinterpret_cast<const char*>(&number), size};
}

}  // namespace ferry

#endif  // FERRY_CORE_IO_TENSOR_FORMATS_H_
