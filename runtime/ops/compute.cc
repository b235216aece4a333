#include "ferry/runtime/ops/compute.h"

#include <algorithm>
#include <utility>

#include "ferry/runtime/device/device.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/fault_latch.h"

namespace ferry::runtime {
namespace {

// Lists that the host reads are sizes and axes, and never this long.
constexpr int64_t kMaxListLength = 1 << 24;
constexpr size_t kMaxKeptDownload = 4096;

kernels::Number NumberFor(DType dtype) {
  if (dtype == DType::kF64) return kernels::Number::kDouble;
  if (dtype == DType::kU64) return kernels::Number::kUnsigned;
  return IsFloat(dtype) ? kernels::Number::kFloat : kernels::Number::kSigned;
}

bool IsEmpty(const kernels::ElementKernel auto& kernel) {
  return kernel.count == 0;
}
bool IsEmpty(const kernels::RowKernel auto& kernel) {
  return kernel.rows.count == 0;
}
bool IsEmpty(const kernels::Product& product) { return product.out.bytes == 0; }

}  // namespace

MessagePart::MessagePart(const std::string& words) { text = words; }

MessagePart::MessagePart(const Dims& numbers) : text("[") {
  for (const int64_t number : Part(numbers, 0, kMaxTensorRank)) {
    if (text.size() > 1) text += ',';
    text += std::to_string(number);
  }
  text += numbers.size() > kMaxTensorRank ? ",...]" : "]";
}

MessagePart::MessagePart(const Tensor& tensor)
    : text(MessagePart(tensor.dtype).text + MessagePart(tensor.shape).text) {}

Failure Compute::Record(std::initializer_list<MessagePart> pieces,
                        bool unsupported) {
  if (!ok()) return {};
  for (const MessagePart& piece : pieces) error_ += piece.text;
  unsupported_ = unsupported;
  return {};
}

bool Compute::on_host() const { return device_.is_host(); }

Tensor Compute::Materialized(const Tensor& deferred) {
  for (const auto& [buffer, elements] : materialized_) {
    if (buffer == deferred.buffer) return elements;
  }
  Tensor elements = Materialize(*this, deferred);
  materialized_.emplace_back(deferred.buffer, elements);
  return elements;
}

Tensor Compute::New(DType dtype, const Dims& shape) {
  if (!ok()) return {};
  if (SizeOf(dtype) == 0)
    return Unsupported(dtype, " tensors are not supported");
  const std::optional<int64_t> count = CountElements(shape);
  if (!count || shape.size() > kMaxTensorRank)
    return Fail("the shape ", shape, " is impossible");
  std::optional<Bytes> bytes = device_.Allocate(*count * SizeOf(dtype));
  if (!bytes) {
    return Fail("out of memory for ", dtype, shape, ", which takes ",
                *count * SizeOf(dtype), " bytes");
  }
  Device* const owner = device_.is_host() ? nullptr : &device_;
  return {
      dtype, shape,
      std::make_shared<Buffer>(Buffer{
          .bytes = *std::move(bytes), .device = owner, .is_computed = true})};
}

Tensor Compute::NewOrReused(DType dtype, const Dims& shape) {
  const Tensor* const spare = std::exchange(reusable_, nullptr);
  return ok() && spare != nullptr && spare->dtype == dtype &&
                 spare->shape == shape
             ? *spare
             : New(dtype, shape);
}

Tensor Compute::Resident(const Tensor& tensor) {
  if (!tensor.present() || tensor.buffer->device != nullptr ||
      device_.is_host() || tensor.buffer->deferred != nullptr)
    return tensor;
  Buffer& source = *tensor.buffer;
  if (source.upload == nullptr) {
    const Tensor copy = New(tensor.dtype, tensor.shape);
    if (!ok()) return {};
    const Bytes& target = copy.buffer->bytes;
    if (const auto error =
            device_.Upload(source.bytes.view().substr(0, target.size()),
                           target.mutable_data()))
      return Fail(*error);
    source.upload = copy.buffer;
    source.bytes.Evict();
  }
  return {tensor.dtype, tensor.shape, source.upload};
}

kernels::View Compute::View(const Tensor& tensor) {
  if (!tensor.present() || !ok()) return {};
  if (tensor.buffer->deferred != nullptr) return View(Materialized(tensor));
  const Bytes* bytes = &tensor.buffer->bytes;
  if (!device_.is_host() && tensor.buffer->device == nullptr) {
    if (!Resident(tensor).present()) return {};
    bytes = &tensor.buffer->upload->bytes;
  }
  return {bytes->mutable_data(), static_cast<int64_t>(bytes->size()),
          tensor.dtype, static_cast<uint8_t>(SizeOf(tensor.dtype)),
          NumberFor(tensor.dtype)};
}

void Compute::Launch(const kernels::Kernel& kernel) {
  if (!ok() || std::visit([](const auto& k) { return IsEmpty(k); }, kernel))
    return;
  if (const DeviceError error = device_.Launch(kernel)) Fail(*error);
}

Tensor Compute::NewFault() {
  FaultLatch* const latch = device_.fault_latch();
  return latch != nullptr ? latch->Arm(*this) : NewFaultRecord(*this);
}

std::optional<int64_t> Compute::Raised(const Tensor& fault) {
  if (device_.fault_latch() != nullptr) return std::nullopt;
  const Dims record = Ints(fault);
  if (record.empty() || record[0] == 0) return std::nullopt;
  return record[1];
}

HostTensor Compute::Fetch(const Tensor& tensor) {
  if (!ok() || !tensor.present())
    return HostTensor::Uninitialized(DType::kF32, {0});
  if (tensor.buffer->deferred != nullptr)
    return Fetch(Materialize(*this, tensor));
  Bytes bytes = tensor.buffer->bytes;
  if (tensor.buffer->download) {
    bytes = *tensor.buffer->download;
  } else if (Device* const owner = tensor.buffer->device) {
    // After a fault, a tensor may hold anything.
    if (FaultLatch* const latch = owner->fault_latch();
        latch != nullptr && latch->IsSet()) {
      Fail("an earlier node failed");
      return Fetch({});
    }
    bytes = Bytes::Uninitialized(bytes.size());
    if (const auto error = owner->Download(tensor.buffer->bytes.view(),
                                           bytes.mutable_data())) {
      Fail(*error);
      return Fetch({});
    }
    // Each layer of a decoder asks for the same lengths.
    if (bytes.size() <= kMaxKeptDownload) tensor.buffer->download = bytes;
  }
  if (!CountElements(tensor.shape)) {
    Fail("the shape ", tensor.shape, " is impossible");
    return Fetch({});
  }
  return *HostTensor::View(tensor.dtype, tensor.shape,
                           DenseStrides(tensor.shape), 0, bytes);
}

bool Compute::Readable(const Tensor& tensor, bool scalar) {
  if (!tensor.present()) return false;
  if (!IsArithmetic(tensor.dtype) ||
      (scalar ? tensor.numel() != 1 : tensor.numel() > kMaxListLength)) {
    Fail("expected ", scalar ? "one number" : "a short list of numbers",
         ", but got ", tensor);
  }
  return ok();
}

Dims Compute::Ints(const Tensor& tensor) {
  return Readable(tensor, false) ? Fetch(tensor).ToInts() : Dims();
}

std::vector<double> Compute::Doubles(const Tensor& tensor) {
  return Readable(tensor, false) ? Fetch(tensor).ToDoubles()
                                 : std::vector<double>();
}

int64_t Compute::Int(const Tensor& tensor, int64_t if_absent) {
  const Dims values = Readable(tensor, true) ? Ints(tensor) : Dims();
  return values.empty() ? if_absent : values[0];
}

double Compute::Double(const Tensor& tensor, double if_absent) {
  const auto values =
      Readable(tensor, true) ? Doubles(tensor) : std::vector<double>();
  return values.empty() ? if_absent : values[0];
}

int Compute::Axis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  Fail("axis ", axis, " is out of range for rank ", rank);
  return 0;
}

Dims Compute::Axes(const Dims& axes, int rank) {
  if (static_cast<size_t>(rank) > kMaxTensorRank)
    return Fail("a rank of ", rank, " is too high");
  Dims result;
  for (const int64_t given : axes) {
    const int axis = Axis(given, rank);
    if (!ok() || std::ranges::count(result, axis) > 0)
      return Fail("the axes ", axes, " repeat one");
    result.push_back(axis);
  }
  return result;
}

}  // namespace ferry::runtime
