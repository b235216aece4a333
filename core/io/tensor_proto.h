// Converts between HostTensor and TensorProto. Elements narrower than a byte
// are packed in a proto and take a byte each in a HostTensor.
#ifndef FERRY_CORE_IO_TENSOR_PROTO_H_
#define FERRY_CORE_IO_TENSOR_PROTO_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace onnx {
class TensorProto;
}  // namespace onnx

namespace ferry {

// Copies the elements out of a proto that holds them itself.
absl::StatusOr<HostTensor> TensorFromProto(const onnx::TensorProto& proto);

// The size of the raw data that the proto's type and shape call for.
absl::StatusOr<uint64_t> RawSizeOf(const onnx::TensorProto& proto);

// Views `raw` as a tensor of the proto's type and shape.
absl::StatusOr<HostTensor> TensorFromRaw(const onnx::TensorProto& proto,
                                         const Bytes& raw);

// Sets the type, shape and raw data of `proto`.
void TensorToProto(const HostTensor& tensor, onnx::TensorProto& proto);

}  // namespace ferry

#endif  // FERRY_CORE_IO_TENSOR_PROTO_H_
