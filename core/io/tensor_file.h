#ifndef FERRY_CORE_IO_TENSOR_FILE_H_
#define FERRY_CORE_IO_TENSOR_FILE_H_

// A model's example inputs: an .npz or .safetensors file, or a folder of
// input_N.pb.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

struct NamedTensor {
  std::string name;
  HostTensor tensor;
};

// An entry that is no tensor, such as an array of strings. It is an error only
// where a model needs it.
struct SkippedEntry {
  std::string name;
  std::string reason;
};

struct TensorFile {
  enum class Format : uint8_t { kNpz, kSafetensors, kFolder };

  std::string path;
  Format format;
  std::vector<NamedTensor> tensors;  // In the file's order. They stay mapped.
  std::vector<SkippedEntry> skipped = {};
};

// The format is found from the content. Of a folder, it reads STEM_N.pb.
absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          std::string_view stem = "input");

}  // namespace ferry

#endif  // FERRY_CORE_IO_TENSOR_FILE_H_
