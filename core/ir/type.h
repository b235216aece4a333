#ifndef FERRY_CORE_IR_TYPE_H_
#define FERRY_CORE_IR_TYPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ferry/core/tensor/tensor.h"
#include "ferry/shapes/expr.h"

namespace ferry {

using Shape = std::vector<Expr>;

// The type of a value: a tensor of known rank, whose sizes may be symbolic. An
// invalid size is one that nobody recorded.
struct Type {
  static Type Of(const HostTensor& tensor);
  // A Python number: like a 0-d tensor, but weaker in type promotion.
  static Type Number(DType dtype) { return {dtype, {}, true}; }

  // False for the values of a source graph that records no types.
  bool known() const { return dtype != DType::kUnknown; }
  int rank() const { return static_cast<int>(shape.size()); }
  // "f32[batch, 3]"; "int", "float" or "flag" for a number; "?" if not known.
  std::string ToString() const;
  bool operator==(const Type&) const = default;

  DType dtype = DType::kUnknown;
  Shape shape;
  bool number = false;
};

Shape ShapeOf(const Dims& dims);
// Nothing if a size is symbolic.
std::optional<Dims> StaticDims(const Shape& shape);
Expr Product(const Shape& shape);
std::string ToString(const Shape& shape);

// These accept any axis, so that code which carries on after a sticky error
// stays in bounds.
Shape WithSize(Shape shape, int64_t axis, const Expr& size);
Shape WithAxis(Shape shape, int64_t axis, const Expr& size);
Shape WithoutAxis(Shape shape, int64_t axis);
Shape SubShape(const Shape& shape, int64_t begin, int64_t end = INT64_MAX);
Shape Joined(Shape front, const Shape& back);
Shape Permuted(const Shape& shape, const Dims& order);

// begin, begin + 1, ..., end - 1.
Dims AxisRange(int64_t begin, int64_t end);
Dims InversePermutation(const Dims& order);

}  // namespace ferry

#endif  // FERRY_CORE_IR_TYPE_H_
