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

struct TensorFile {
  enum class Format : uint8_t { kNpz, kSafetensors, kFolder };

  std::string path;
  Format format;
  std::vector<NamedTensor> tensors;  // In the file's order. They stay mapped.
};

// The format is found from the content. Of a folder, it reads STEM_N.pb.
absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          std::string_view stem = "input");

}  // namespace ferry

#endif  // FERRY_CORE_IO_TENSOR_FILE_H_
