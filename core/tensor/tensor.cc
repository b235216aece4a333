// Layouts and views. Copying is in copy.cc, and conversion in convert.cc.
#include "ferry/core/tensor/tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace ferry {

std::optional<int64_t> CountElements(const Dims& shape) {
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t size : shape) {
    // Empty tensors are held to the limit too, as their strides must fit.
    if (size < 0 ||
        __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > kLimit) {
      return std::nullopt;
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Dims DenseStrides(const Dims& shape) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= std::max<int64_t>(shape[i], 1);
  }
  return strides;
}

std::optional<HostTensor> HostTensor::View(DType dtype, Dims shape,
                                           Dims strides, int64_t offset,
                                           const Bytes& storage) {
  const std::optional<int64_t> count = CountElements(shape);
  if (!count || strides.size() != shape.size() || SizeOf(dtype) == 0) {
    return std::nullopt;
  }
  if (*count == 0) return Uninitialized(dtype, std::move(shape));
  __int128 last = offset;
  for (size_t i = 0; i < shape.size(); ++i) {
    // It is arbitrary, and may be huge.
    if (shape[i] == 1 && (strides[i] < 0 || strides[i] > INT32_MAX))
      strides[i] = 0;
    if (strides[i] < 0) return std::nullopt;
    last += __int128{shape[i] - 1} * strides[i];
  }
  if (offset < 0 || last >= storage.size() / SizeOf(dtype)) return std::nullopt;
  HostTensor whole;
  whole.dtype_ = dtype;
  whole.bytes_ = storage;
  return whole.Restride(std::move(shape), std::move(strides), offset);
}

HostTensor HostTensor::Uninitialized(DType dtype, Dims shape) {
  HostTensor tensor;
  tensor.dtype_ = dtype;
  tensor.strides_ = DenseStrides(shape);
  tensor.shape_ = std::move(shape);
  tensor.bytes_ = Bytes::Uninitialized(tensor.byte_size());
  return tensor;
}

HostTensor HostTensor::Restride(Dims shape, Dims strides,
                                int64_t offset) const {
  HostTensor view;
  view.dtype_ = dtype_;
  view.shape_ = std::move(shape);
  view.strides_ = std::move(strides);
  if (view.numel() == 0) return view;
  int64_t extent = 1;
  for (int i = 0; i < view.rank(); ++i) {
    extent += (view.shape_[i] - 1) * view.strides_[i];
  }
  view.bytes_ = bytes_.Slice(offset * SizeOf(dtype_), extent * SizeOf(dtype_));
  return view;
}

int64_t HostTensor::numel() const {
  return std::accumulate(shape_.begin(), shape_.end(), int64_t{1},
                         std::multiplies());
}

bool HostTensor::is_dense() const {
  int64_t stride = 1;
  for (int i = rank(); i-- > 0; stride *= shape_[i]) {
    if (shape_[i] != 1 && strides_[i] != stride) return numel() == 0;
  }
  return true;
}

HostTensor HostTensor::Permute(const Dims& order) const {
  Dims shape, strides;
  for (const int64_t axis : order) {
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  return Restride(std::move(shape), std::move(strides));
}

HostTensor HostTensor::Slice(int axis, int64_t start, int64_t count,
                             int64_t step) const {
  Dims shape = shape_, strides = strides_;
  shape[axis] = count;
  if (count > 1) strides[axis] *= step;
  return Restride(std::move(shape), std::move(strides), start * strides_[axis]);
}

HostTensor HostTensor::Expand(const Dims& shape) const {
  Dims strides(shape.size(), 0);
  const size_t added = shape.size() - shape_.size();
  for (size_t i = 0; i < shape_.size(); ++i) {
    if (shape_[i] != 1) strides[added + i] = strides_[i];
  }
  return Restride(shape, std::move(strides));
}

// Axes that follow each other in memory form a run, which can take any shape.
// No new axis may span two runs.
std::optional<Dims> HostTensor::StridesAs(const Dims& shape) const {
  if (is_dense()) return DenseStrides(shape);
  Dims strides(shape.size(), 0);
  size_t from = shape_.size();
  int64_t left = 1, stride = 0;  // Of the run in use.
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    for (; left % shape[i] != 0 && from > 0; left *= shape_[from]) {
      if (shape_[--from] == 1) continue;
      if (left == 1) stride = strides_[from];
      if (strides_[from] != stride * left) return std::nullopt;
    }
    if (left % shape[i] != 0) return std::nullopt;
    strides[i] = stride;
    stride *= shape[i];
    left /= shape[i];
  }
  return strides;
}

HostTensor HostTensor::ReadOnly() const {
  HostTensor view = *this;
  view.bytes_ = bytes_.ReadOnly();
  return view;
}

bool HostTensor::CanViewAs(const Dims& shape) const {
  return StridesAs(shape).has_value();
}

HostTensor HostTensor::Reshape(const Dims& shape) const {
  std::optional<Dims> strides = StridesAs(shape);
  return strides ? Restride(shape, *std::move(strides))
                 : Dense().Reshape(shape);
}

bool HostTensor::IsSameView(const HostTensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_ ||
      bytes_.data() != other.bytes_.data()) {
    return false;
  }
  for (int i = 0; i < rank(); ++i) {
    if (shape_[i] > 1 && strides_[i] != other.strides_[i]) return false;
  }
  return true;
}

bool HostTensor::Overlaps(const HostTensor& other) const {
  const std::string_view a = bytes_.view(), b = other.bytes_.view();
  return !a.empty() && !b.empty() && std::less()(a.begin(), b.end()) &&
         std::less()(b.begin(), a.end());
}

bool HostTensor::operator==(const HostTensor& other) const {
  return IsSameView(other) ||
         (dtype_ == other.dtype_ && shape_ == other.shape_ &&
          Dense().bytes_.view() == other.Dense().bytes_.view());
}

}  // namespace ferry
