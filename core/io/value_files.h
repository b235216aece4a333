// Reads and writes the files that hold a model's inputs and outputs: .npz,
// .safetensors, and folders of input_N.pb or output_N.pb.
#ifndef FERRY_CORE_IO_VALUE_FILES_H_
#define FERRY_CORE_IO_VALUE_FILES_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/core/tensor/value_info.h"

namespace ferry {

// As `ReadTensorFile`, for the content of a file that is already at hand.
absl::StatusOr<TensorFile> ParseTensorFile(const Bytes& content,
                                           const std::string& path);

// An error if the file has an entry of this name that is no tensor. It does not
// name the file.
absl::Status CheckNotSkipped(const TensorFile& file, std::string_view name);

// One of the file's tensors for each of `names`, under the file's name for it.
// They match by name or, in an .npz or a folder whose names do not match, by
// order. An error says that the model "takes" or "gives" them.
absl::StatusOr<std::vector<NamedTensor>> MatchTensors(
    const TensorFile& file, std::span<const std::string> names,
    std::string_view verb = "takes");

// Reads and matches the values that an ONNX model declares. Only a folder can
// hold sequences and optionals.
absl::StatusOr<std::vector<HostValue>> ReadValues(
    const std::string& path, std::span<const ValueInfo> wanted,
    std::string_view stem = "input");

// Writes an .npz or .safetensors file if `path` ends so, and else a folder of
// STEM_N.pb. A failure leaves what was there.
absl::Status WriteValues(const std::string& path,
                         std::span<const ValueInfo> declared,
                         std::span<const HostValue> values,
                         std::string_view stem = "output");

}  // namespace ferry

#endif  // FERRY_CORE_IO_VALUE_FILES_H_
