#ifndef FERRY_RUNTIME_PACKED_BYTES_H_
#define FERRY_RUNTIME_PACKED_BYTES_H_

#include "absl/status/statusor.h"
#include "ferry/core/io/onnx_file.h"

namespace ferry::runtime {

// The bytes of a tensor whose elements take 8 bits or fewer, as a u8 vector.
// They stay packed and mapped, where `ModelFile::Tensor` would copy each
// element into a byte of its own.
absl::StatusOr<HostTensor> PackedBytes(ModelFile& file,
                                       const onnx::TensorProto& tensor);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_PACKED_BYTES_H_
