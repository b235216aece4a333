#include "ferry/core/eval/kernel.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/ir/type.h"

namespace ferry::eval {

const Arg& Invocation::arg(std::string_view name) const {
  static const absl::NoDestructor<Arg> none;
  const int index = schema->IndexOf(name);
  return index >= 0 ? args[index] : *none;
}

Dims Invocation::ints(std::string_view name, size_t count) const {
  const Dims given =
      arg(name).is_list() ? arg(name).ints() : Dims{integer(name)};
  return given.size() == 1 ? Dims(count, given[0]) : given;
}

int64_t Invocation::Position(int64_t index, int64_t size) const {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (problem.empty()) {
    Fail(absl::StrCat("the index ", index, " is out of range for size ", size));
  }
  return 0;
}

HostTensor Invocation::Result(const std::vector<double>& elements,
                              const Dims& own_shape) const {
  if (!before_rounding || !IsFloat(dtype))
    return HostTensor::FromDoubles(dtype, own_shape, elements);
  std::vector<double> moved = elements;
  before_rounding(moved);
  return HostTensor::FromDoubles(dtype, own_shape, moved);
}

bool Invocation::HasRoomFor(const Dims& scratch) const {
  out_of_memory |= !FitsInMemory(scratch, sizeof(double));
  return !out_of_memory;
}

bool FitsInMemory(const Dims& shape, int64_t bytes_each) {
  static const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t room = memory / bytes_each;
  for (const int64_t size : shape) room /= std::max<int64_t>(size, 1);
  return room > 0;
}

HostTensor Pick(const HostTensor& from, const Dims& shape, const Dims& offsets,
                const HostTensor* fill) {
  HostTensor picked = HostTensor::Uninitialized(from.dtype(), shape);
  const int64_t size = SizeOf(from.dtype());
  char* to = picked.bytes().mutable_data();
  for (const int64_t offset : offsets) {
    if (offset >= 0 && from.bytes().size() > 0) {
      std::memcpy(to, from.bytes().data() + offset * size, size);
    } else if (fill != nullptr) {
      std::memcpy(to, fill->bytes().data(), size);
    } else {
      std::memset(to, 0, size);
    }
    to += size;
  }
  return picked;
}

void Store(const HostTensor& target, const HostTensor& values) {
  if (target.numel() == 0) return;
  const HostTensor dense =
      values.Overlaps(target) ? values.Copy() : values.Dense();
  // The last axes, as far as they are dense, are copied in one piece.
  Dims outer = target.shape();
  int64_t run = 1;
  for (; !outer.empty() &&
         (outer.back() == 1 || target.strides()[outer.size() - 1] == run);
       outer.pop_back()) {
    run *= outer.back();
  }
  const int64_t size = SizeOf(target.dtype());
  const char* from = dense.bytes().data();
  ForEachIndex(outer, [&](const Dims& index) {
    std::memcpy(target.bytes().mutable_data() +
                    OffsetOf(target.strides(), index) * size,
                from, run * size);
    from += run * size;
  });
}

HostTensor CopyInOrder(const HostTensor& tensor, const Dims& order) {
  return tensor.Permute(order).Copy().Permute(InversePermutation(order));
}

Dims MemoryOrder(const HostTensor& tensor) {
  // An axis that is broadcast, or has one element, has no say and stays put.
  Dims order = AxisRange(0, tensor.rank()), places;
  for (const int64_t axis : order) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] > 0)
      places.push_back(axis);
  }
  Dims sorted = places;
  std::ranges::stable_sort(sorted, std::greater(), [&](int64_t axis) {
    return tensor.strides()[axis];
  });
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

}  // namespace ferry::eval
