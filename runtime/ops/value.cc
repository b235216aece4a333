#include "ferry/runtime/ops/value.h"

#include <algorithm>
#include <utility>

namespace ferry::runtime {

Tensor Tensor::FromHost(const HostTensor& tensor) {
  return {tensor.dtype(), tensor.shape(),
          std::make_shared<Buffer>(Buffer{tensor.Dense().bytes()})};
}

int64_t Tensor::dim(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? shape[axis] : 1;
}

int64_t Tensor::Volume(int begin, int end) const {
  int64_t volume = 1;
  for (int axis = std::max(begin, 0); axis < end; ++axis) volume *= dim(axis);
  return volume;
}

Tensor Tensor::Reshaped(Dims new_shape) const {
  return present() ? Tensor{dtype, std::move(new_shape), buffer} : Tensor();
}

Dims Replaced(Dims shape, int64_t axis, int64_t size) {
  if (axis >= 0 && axis < std::ssize(shape)) shape[axis] = size;
  return shape;
}

Dims Inserted(Dims shape, int64_t axis, int64_t size) {
  if (axis >= 0 && axis <= std::ssize(shape))
    shape.insert(shape.begin() + axis, size);
  return shape;
}

Dims Erased(Dims shape, int64_t axis) {
  if (axis >= 0 && axis < std::ssize(shape)) shape.erase(shape.begin() + axis);
  return shape;
}

Dims Part(const Dims& shape, int64_t begin, int64_t end) {
  end = std::clamp<int64_t>(end, 0, std::ssize(shape));
  return {shape.begin() + std::clamp<int64_t>(begin, 0, end),
          shape.begin() + end};
}

Dims Joined(Dims shape, const Dims& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

int64_t CheckedSum(int64_t a, int64_t b) {
  return a < 0 || b < 0 || __builtin_add_overflow(a, b, &a) ? -1 : a;
}

int64_t CheckedProduct(int64_t a, int64_t b) {
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &a) ? -1 : a;
}

}  // namespace ferry::runtime
