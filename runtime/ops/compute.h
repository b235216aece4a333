#ifndef FERRY_RUNTIME_OPS_COMPUTE_H_
#define FERRY_RUNTIME_OPS_COMPUTE_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/runtime/kernels/kernel.h"
#include "ferry/runtime/ops/value.h"

namespace ferry::runtime {

// A part of an error message.
// NOLINTBEGIN(google-explicit-constructor)
struct MessagePart {
  MessagePart(const char* words) : text(words) {}
  MessagePart(std::string_view words) : text(words) {}
  MessagePart(const std::string& words);
  MessagePart(std::integral auto number) : text(std::to_string(number)) {}
  MessagePart(DType dtype) : text(NameOf(dtype)) {}
  MessagePart(const Dims& numbers);   // "[2,3]"
  MessagePart(const Tensor& tensor);  // "f32[2,3]"

  std::string text;
};

// Lets any function say `return c.Fail(...)`.
struct Failure {
  operator Tensor() const { return {}; }
  operator Values() const { return {}; }
  operator Dims() const { return {}; }
  template <typename T>
  operator std::optional<T>() const {
    return std::nullopt;
  }
};
// NOLINTEND(google-explicit-constructor)

// Allocates and launches on one device. The first error sticks: from then on
// nothing is launched or read, and new tensors are absent, so that operators
// read as formulas.
class Compute {
 public:
  explicit Compute(Device& device) : device_(device) {}

  bool ok() const { return error_.empty(); }
  const std::string& error() const { return error_; }
  // Whether the error is a gap in this runtime, not a fault of model or input.
  bool unsupported() const { return unsupported_; }
  Failure Fail(const auto&... pieces) { return Record({pieces...}, false); }
  Failure Unsupported(const auto&... pieces) {
    return Record({pieces...}, true);
  }

  bool on_host() const;

  Tensor New(DType dtype, const Dims& shape);
  // The same, but it may be the tensor that was given to `Reuse`. For a kernel
  // that reads an element of its operands only to write that of its result.
  Tensor NewOrReused(DType dtype, const Dims& shape);
  // Nothing will read `tensor` after the next such kernel.
  void Reuse(const Tensor& tensor) { reusable_ = &tensor; }
  // The tensor in this device's memory.
  Tensor Resident(const Tensor& tensor);
  // Valid while `tensor` and this live. The view of an absent tensor is absent.
  kernels::View View(const Tensor& tensor);
  void Launch(const kernels::Kernel& kernel);

  // For a `kernels::Fault`. `Raised` gives the culprit, if there was one and
  // no `FaultLatch` has taken it.
  Tensor NewFault();
  std::optional<int64_t> Raised(const Tensor& fault);

  // These wait for the device. An absent tensor has no elements.
  HostTensor Fetch(const Tensor& tensor);
  Dims Ints(const Tensor& tensor);
  std::vector<double> Doubles(const Tensor& tensor);
  // The only element.
  int64_t Int(const Tensor& tensor, int64_t if_absent = 0);
  double Double(const Tensor& tensor, double if_absent = 0);

  // Counts a negative axis from the end.
  int Axis(int64_t axis, int rank);
  // The same for several, which must differ.
  Dims Axes(const Dims& axes, int rank);

 private:
  Failure Record(std::initializer_list<MessagePart> pieces, bool unsupported);
  bool Readable(const Tensor& tensor, bool scalar);
  Tensor Materialized(const Tensor& deferred);

  Device& device_;
  const Tensor* reusable_ = nullptr;
  // Deferred tensors that have been viewed, each with its elements.
  std::vector<std::pair<std::shared_ptr<Buffer>, Tensor>> materialized_;
  std::string error_;
  bool unsupported_ = false;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_COMPUTE_H_
