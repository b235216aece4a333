#ifndef FERRY_CORE_EVAL_KERNEL_H_
#define FERRY_CORE_EVAL_KERNEL_H_

// What each primitive means, on concrete tensors. These rules are written to be
// read, and share nothing with the lowerings or with the runtime.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ferry/core/ir/arg.h"
#include "ferry/core/ops/schema.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::eval {

// One call of a primitive, whose shape rule has accepted the arguments. They
// have the names of its schema.
struct Invocation {
  // None if the schema has no such parameter, so that primitives can share a
  // kernel.
  const Arg& arg(std::string_view name) const;
  bool has(std::string_view name) const { return !arg(name).is_none(); }
  const HostTensor& tensor(std::string_view name) const {
    return *arg(name).tensor();
  }
  // By position, for the first operand and for those that are all alike.
  const HostTensor& tensor(size_t i = 0) const { return *args[i].tensor(); }
  int64_t integer(std::string_view name) const {
    return arg(name).AsInt().value_or(0);
  }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const {
    return arg(name).AsDouble().value_or(0);
  }
  std::string_view text(std::string_view name) const {
    return arg(name).text();
  }
  // A list of `count` integers, given as that many or as one for all.
  Dims ints(std::string_view name, size_t count) const;

  // For data on which PyTorch raises an error. The results are then dropped.
  void Fail(std::string why) const { problem = std::move(why); }
  // A position on an axis, from the front; 0 after failing if there is none.
  int64_t Position(int64_t index, int64_t size) const;

  // Whether memory holds a double for each element of this shape. If not, the
  // call fails. Ask before making anything far larger than operands and result.
  bool HasRoomFor(const Dims& scratch) const;

  // The result, from its elements in row-major order.
  HostTensor Result(const std::vector<double>& elements) const {
    return Result(elements, shape);
  }
  // A further result of the same type.
  HostTensor Result(const std::vector<double>& elements,
                    const Dims& own_shape) const;
  HostTensor Result(const std::vector<int64_t>& elements) const {
    return HostTensor::FromInts(dtype, shape, elements);
  }

  const ops::Schema* schema = nullptr;
  std::vector<Arg> args;
  // Of the first result, unless the data decides its shape.
  DType dtype = DType::kUnknown;
  Dims shape;
  uint64_t seed = 0;
  // These make other choices that PyTorch is free to make: how a float result
  // is rounded, and which of the updates of a scatter comes first.
  // `ChangePieces` calls the former on each piece, from several threads.
  std::function<void(std::span<double>)> before_rounding;
  uint64_t first_update = 0;
  mutable bool undefined = false;  // As in `Effects`.
  mutable std::string problem;
  mutable bool out_of_memory = false;
};

// Whether memory holds this many bytes for each element of the shape. An empty
// axis counts as 1, since kernels still walk the others.
bool FitsInMemory(const Dims& shape, int64_t bytes_each);

// A rule gives a tensor, a list of tensors, or None.
struct Kernel {
  std::string_view primitive;
  Arg (*rule)(const Invocation&);
};

// The parts of the table. Each is defined in the file of its name.
std::span<const Kernel> DetectionKernels();
std::span<const Kernel> ElementwiseKernels();
std::span<const Kernel> IndexingKernels();
std::span<const Kernel> LayoutKernels();
std::span<const Kernel> NetworkKernels();
std::span<const Kernel> QuantizationKernels();
std::span<const Kernel> QuantizedLayerKernels();
std::span<const Kernel> RecurrentKernels();
std::span<const Kernel> ReductionKernels();
std::span<const Kernel> SamplingKernels();
std::span<const Kernel> SignalKernels();

// Floats are computed as double and all other types as int64_t.
template <typename Number>
std::vector<Number> Elements(const HostTensor& tensor) {
  if constexpr (std::is_same_v<Number, double>) {
    return tensor.ToDoubles();
  } else {
    return tensor.ToInts();
  }
}

// Integers wrap around, as they do in PyTorch.
inline int64_t Plus(int64_t a, int64_t b) {
  return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
}
inline int64_t Times(int64_t a, int64_t b) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}
inline double Plus(double a, double b) { return a + b; }
inline double Times(double a, double b) { return a * b; }
inline double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// NaN wins.
template <typename Number>
Number Larger(Number a, Number b) {
  if (std::isnan(a)) [[unlikely]]
    return a;
  return a > b ? a : b;
}
template <typename Number>
Number Smaller(Number a, Number b) {
  if (std::isnan(a)) [[unlikely]]
    return a;
  return a < b ? a : b;
}

inline int64_t Count(const Dims& shape) { return *CountElements(shape); }

// Calls `visit(index)` for each index of the shape, in row-major order.
template <typename Visitor>
void ForEachIndex(const Dims& shape, const Visitor& visit) {
  Dims index(shape.size(), 0);
  for (int64_t left = Count(shape); left > 0; --left) {
    visit(std::as_const(index));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

// How many elements past the tensor's first one this index lies.
inline int64_t OffsetOf(const Dims& strides, const Dims& index) {
  int64_t offset = 0;
  for (size_t i = 0; i < index.size(); ++i) offset += index[i] * strides[i];
  return offset;
}

// A new tensor of the elements of `from` at these offsets. Where an offset is
// negative, it holds the 0-d `fill`, or zero.
HostTensor Pick(const HostTensor& from, const Dims& shape, const Dims& offsets,
                const HostTensor* fill = nullptr);

// Overwrites the elements of `target` with `values`, of the same type and
// shape.
void Store(const HostTensor& target, const HostTensor& values);

// The order of axes in which the tensor's strides fall.
Dims MemoryOrder(const HostTensor& tensor);
// A copy with that order, which decides which reshapes of it are views.
HostTensor CopyInOrder(const HostTensor& tensor, const Dims& order);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_KERNEL_H_
