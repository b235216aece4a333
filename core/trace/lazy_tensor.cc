#include "ferry/core/trace/lazy_tensor.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "ferry/core/base/status_macros.h"

namespace ferry::trace {
namespace {

void MakeElements(LazyTensor& lazy, Arg& example) {
  if (lazy.stored) {
    example = lazy.stored->Cast(DType::kF32);
  } else {
    Context plain;
    const Context::Enter entered(plain);
    const uint64_t next = std::exchange(NextSeed(), lazy.seed);
    const Tensor made = lazy.make();
    NextSeed() = next;
    lazy.status = plain.status();
    example = made.traced()->example;
  }
  lazy.made = true;
}

}  // namespace

Tensor Lazily(const Dims& shape, int draws, std::function<Tensor()> make) {
  // A trace must record the operations, and a bad shape must fail at once.
  if (Context::IsEntered() || !CountElements(shape)) return make();
  const auto lazy = std::make_shared<LazyTensor>();
  lazy->shape = shape;
  lazy->make = std::move(make);
  lazy->seed = std::exchange(NextSeed(), NextSeed() + draws);
  return Tensor(std::make_shared<TracedValue>(TracedValue{.lazy = lazy}));
}

void AssignWidened(const HostTensor& stored, TracedValue& traced) {
  traced.lazy = nullptr;
  if (!IsHalf(stored.dtype())) {
    traced.example = stored.Cast(DType::kF32);
    return;
  }
  traced.example = {};
  traced.lazy = std::make_shared<LazyTensor>();
  traced.lazy->shape = stored.shape();
  traced.lazy->stored = stored;
}

absl::Status Materialize(const TracedValues& traced_values) {
  for (const TracedPtr& traced : traced_values) {
    if (traced != nullptr && traced->items)
      FERRY_RETURN_IF_ERROR(Materialize(*traced->items));
    if (traced == nullptr || traced->lazy == nullptr) continue;
    LazyTensor& lazy = *traced->lazy;
    std::call_once(lazy.once, [&] { MakeElements(lazy, traced->example); });
    FERRY_RETURN_IF_ERROR(lazy.status);
  }
  return absl::OkStatus();
}

HostTensor Placeholder(DType dtype, const Dims& shape) {
  const size_t size = *CountElements(shape) * SizeOf(dtype);
  if (size == 0) return HostTensor::Uninitialized(dtype, shape);
  // Unlike `new`, calloc leaves fresh pages untouched.
  auto* zeros = static_cast<char*>(std::calloc(size, 1));
  if (zeros == nullptr) throw std::bad_alloc();
  return *HostTensor::View(dtype, shape, DenseStrides(shape), 0,
                           Bytes::Share({zeros, std::free}, size));
}

}  // namespace ferry::trace
