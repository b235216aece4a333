#include "ferry/core/io/tensor_proto.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

// The low `size` bytes of each number of a typed field.
template <typename Field>
Bytes Narrow(const Field& numbers,
             size_t size = sizeof(typename Field::value_type)) {
  Bytes raw = Bytes::Uninitialized(numbers.size() * size);
  for (int i = 0; i < numbers.size(); ++i) {
    std::memcpy(raw.mutable_data() + i * size, &numbers[i], size);
  }
  return raw;
}

Bytes RawDataOf(const onnx::TensorProto& proto) {
  if (proto.has_raw_data()) return Bytes::CopyOf(proto.raw_data());
  switch (const DType dtype = DTypeFromOnnx(proto.data_type())) {
    case DType::kF32:
    case DType::kC64:
      return Narrow(proto.float_data());
    case DType::kF64:
    case DType::kC128:
      return Narrow(proto.double_data());
    case DType::kI64:
      return Narrow(proto.int64_data());
    case DType::kU32:
    case DType::kU64:
      return Narrow(proto.uint64_data(), SizeOf(dtype));
    default:
      return Narrow(proto.int32_data(), std::max<int64_t>(SizeOf(dtype), 1));
  }
}

}  // namespace

absl::StatusOr<uint64_t> RawSizeOf(const onnx::TensorProto& proto) {
  const DType dtype = DTypeFromOnnx(proto.data_type());
  if (dtype == DType::kString) {
    return absl::UnimplementedError("string tensors are not supported");
  }
  if (dtype == DType::kUnknown) {
    return absl::InvalidArgumentError(
        absl::StrCat("its element type ", proto.data_type(), " is unknown"));
  }
  const auto count = CountElements({proto.dims().begin(), proto.dims().end()});
  if (!count) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its shape [", absl::StrJoin(proto.dims(), ","), "] is impossible"));
  }
  return (static_cast<uint64_t>(*count) * BitsOf(dtype) + 7) / 8;
}

absl::StatusOr<HostTensor> TensorFromRaw(const onnx::TensorProto& proto,
                                         const Bytes& raw) {
  FERRY_ASSIGN_OR_RETURN(const uint64_t size, RawSizeOf(proto));
  const DType dtype = DTypeFromOnnx(proto.data_type());
  const Dims shape(proto.dims().begin(), proto.dims().end());
  if (raw.size() != size) {
    return absl::InvalidArgumentError(
        absl::StrCat("it holds ", raw.size(), " bytes, but ", dtype, "[",
                     absl::StrJoin(shape, ","), "] needs ", size));
  }
  const int bits = BitsOf(dtype);
  if (bits >= 8) {
    return *HostTensor::View(dtype, shape, DenseStrides(shape), 0, raw);
  }
  HostTensor tensor = HostTensor::Uninitialized(dtype, shape);
  char* const out = tensor.bytes().mutable_data();
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    out[i] = raw.data()[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
  }
  return tensor;
}

absl::StatusOr<HostTensor> TensorFromProto(const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return absl::InvalidArgumentError("its data is in another file");
  }
  return TensorFromRaw(proto, RawDataOf(proto));
}

void TensorToProto(const HostTensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  const HostTensor dense = tensor.Dense();
  const std::string_view data = dense.bytes().view();
  const int bits = BitsOf(tensor.dtype());
  if (bits >= 8) {
    proto.set_raw_data(data);
    return;
  }
  std::string packed((data.size() * bits + 7) / 8, '\0');
  for (size_t i = 0; i < data.size(); ++i) {
    packed[i * bits / 8] |= (data[i] & ((1 << bits) - 1)) << (i * bits % 8);
  }
  proto.set_raw_data(std::move(packed));
}

}  // namespace ferry
