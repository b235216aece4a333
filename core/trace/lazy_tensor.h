#ifndef FERRY_CORE_TRACE_LAZY_TENSOR_H_
#define FERRY_CORE_TRACE_LAZY_TENSOR_H_

// Tensors whose elements are not made until something reads them. Private.

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "ferry/core/trace/context.h"

namespace ferry::trace {

// The part of a TracedValue that will give it its `example`, an f32 tensor.
struct LazyTensor {
  // The 16-bit weight that it is the f32 form of, unless its elements exist by
  // now and so may have been changed.
  const HostTensor* unwidened() const {
    return stored && !made ? &*stored : nullptr;
  }

  Dims shape;
  std::optional<HostTensor> stored;
  std::function<Tensor()> make;  // Unless it is stored.
  uint64_t seed = 0;
  // Threads may share a model.
  std::once_flag once;
  std::atomic<bool> made = false;
  absl::Status status;
};

// What `make` gives, which is f32, has this shape, and has used `draws` random
// tensors. It runs at the first read, with the seed that it would have now.
Tensor Lazily(const Dims& shape, int draws, std::function<Tensor()> make);

// Makes `traced` the f32 form of `stored`. A trace keeps one of 16 bits as it
// is stored, and records the conversion.
void AssignWidened(const HostTensor& stored, TracedValue& traced);

// Gives the lazy tensors among these, at any depth, their elements.
absl::Status Materialize(const TracedValues& traced_values);

// Zeros that take no memory until they are written.
HostTensor Placeholder(DType dtype, const Dims& shape);

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_LAZY_TENSOR_H_
