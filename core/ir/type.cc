#include "ferry/core/ir/type.h"

#include <algorithm>

namespace ferry {

Type Type::Of(const HostTensor& tensor) {
  return {tensor.dtype(), ShapeOf(tensor.shape())};
}

std::string Type::ToString() const {
  if (!known()) return "?";
  if (number && dtype == DType::kBool) return "flag";
  if (number) return IsFloat(dtype) ? "float" : "int";
  return std::string(NameOf(dtype)) + ferry::ToString(shape);
}

Shape ShapeOf(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::optional<Dims> StaticDims(const Shape& shape) {
  Dims dims;
  for (const Expr& size : shape) {
    if (!size.is_constant()) return std::nullopt;
    dims.push_back(size.offset());
  }
  return dims;
}

Expr Product(const Shape& shape) {
  Expr product = 1;
  for (const Expr& size : shape) product = product * size;
  return product;
}

std::string ToString(const Shape& shape) {
  std::string text = "[";
  for (const Expr& size : shape) {
    if (text.size() > 1) text += ", ";
    text += size.ToString();
  }
  return text + "]";
}

Shape WithSize(Shape shape, int64_t axis, const Expr& size) {
  if (axis >= 0 && axis < std::ssize(shape)) shape[axis] = size;
  return shape;
}

Shape WithAxis(Shape shape, int64_t axis, const Expr& size) {
  shape.insert(shape.begin() + std::clamp<int64_t>(axis, 0, std::ssize(shape)),
               size);
  return shape;
}

Shape WithoutAxis(Shape shape, int64_t axis) {
  if (axis >= 0 && axis < std::ssize(shape)) shape.erase(shape.begin() + axis);
  return shape;
}

Shape SubShape(const Shape& shape, int64_t begin, int64_t end) {
  end = std::clamp<int64_t>(end, 0, std::ssize(shape));
  return {shape.begin() + std::clamp<int64_t>(begin, 0, end),
          shape.begin() + end};
}

Shape Joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape Permuted(const Shape& shape, const Dims& order) {
  Shape permuted;
  for (const int64_t axis : order) {
    if (axis >= 0 && axis < std::ssize(shape)) permuted.push_back(shape[axis]);
  }
  return permuted;
}

Dims AxisRange(int64_t begin, int64_t end) {
  Dims axes;
  for (int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Dims InversePermutation(const Dims& order) {
  Dims inverse = AxisRange(0, std::ssize(order));
  std::ranges::sort(inverse, {}, [&](int64_t i) { return order[i]; });
  return inverse;
}

}  // namespace ferry
