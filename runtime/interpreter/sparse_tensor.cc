#include "ferry/runtime/interpreter/sparse_tensor.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace ferry::runtime {
namespace {

// A file of a few bytes may ask for any size.
constexpr int64_t kMaxDenseBytes = int64_t{2} << 30;

}  // namespace

absl::StatusOr<HostTensor> Densify(const Dims& shape, const HostTensor& indices,
                                   const HostTensor& values,
                                   int64_t spent_bytes) {
  const auto refuse = [&](const auto&... cause) {
    return absl::InvalidArgumentError(absl::StrCat("a sparse tensor of shape [",
                                                   absl::StrJoin(shape, ","),
                                                   "] ", cause...));
  };
  const int64_t size = SizeOf(values.dtype()), count = values.numel();
  const std::optional<int64_t> total = CountElements(shape);
  if (!total || size == 0 || *total > (kMaxDenseBytes - spent_bytes) / size)
    return refuse("cannot be made dense in the 2 GiB that a model may use");
  const Dims limits = indices.rank() == 1 ? Dims{*total} : shape;
  if (indices.dtype() != DType::kI64 ||
      (indices.shape() != Dims{count} &&
       indices.shape() != Dims{count, std::ssize(shape)}))
    return refuse("needs i64 indices for its ", count, " values");

  const HostTensor from = values.Dense();
  HostTensor dense = HostTensor::Uninitialized(values.dtype(), shape);
  char* const to = dense.bytes().mutable_data();
  std::fill_n(to, dense.byte_size(), 0);
  const Dims coordinates = indices.ToInts();
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = coordinates[next++];
      if (index < 0 || index >= limit) return refuse("has no index ", index);
      position = position * limit + index;
    }
    std::copy_n(from.bytes().data() + i * size, size, to + position * size);
  }
  return dense;
}

}  // namespace ferry::runtime
