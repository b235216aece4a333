#include "ferry/runtime/packed_bytes.h"

#include "ferry/core/io/tensor_proto.h"
#include "onnx/onnx_pb.h"

namespace ferry::runtime {

absl::StatusOr<HostTensor> PackedBytes(ModelFile& file,
                                       const onnx::TensorProto& tensor) {
  if (const absl::StatusOr<uint64_t> size = RawSizeOf(tensor); size.ok()) {
    onnx::TensorProto bytes = tensor;
    bytes.set_data_type(onnx::TensorProto::UINT8);
    bytes.clear_dims();
    bytes.add_dims(static_cast<int64_t>(*size));
    if (auto packed = file.Tensor(bytes); packed.ok()) return packed;
  }
  // This error speaks of the tensor's own type and shape.
  return file.Tensor(tensor).status();
}

}  // namespace ferry::runtime
