#ifndef FERRY_CORE_TENSOR_TENSOR_H_
#define FERRY_CORE_TENSOR_TENSOR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ferry/core/tensor/bytes.h"
#include "ferry/core/tensor/dtype.h"

namespace ferry {

using Dims = std::vector<int64_t>;

// The number of elements, unless a size is negative or the count is too large
// to be a number of bytes.
std::optional<int64_t> CountElements(const Dims& shape);
// Row-major strides of a shape that `CountElements` accepts.
Dims DenseStrides(const Dims& shape);

// A strided view of bytes in memory or in a mapped file. Copies and views share
// the bytes, and nothing is read until the elements are asked for.
class HostTensor {
 public:
  HostTensor() = default;
  // Nothing if the layout, given in elements, reaches outside `storage`.
  static std::optional<HostTensor> View(DType dtype, Dims shape, Dims strides,
                                        int64_t offset, const Bytes& storage);
  static HostTensor Uninitialized(DType dtype, Dims shape);
  // These convert as C++ does; `dtype` must be arithmetic.
  static HostTensor FromDoubles(DType dtype, Dims shape,
                                std::span<const double> values);
  static HostTensor FromInts(DType dtype, Dims shape,
                             std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t numel() const;
  int64_t byte_size() const { return numel() * SizeOf(dtype_); }
  bool is_dense() const;
  // From the first element to the end of the last one.
  const Bytes& bytes() const { return bytes_; }

  // Views. Their arguments must be in range.
  HostTensor Permute(const Dims& order) const;
  HostTensor Slice(int axis, int64_t start, int64_t count,
                   int64_t step = 1) const;
  HostTensor Expand(const Dims& shape) const;
  // A view where the strides allow one, and a copy otherwise.
  HostTensor Reshape(const Dims& shape) const;
  bool CanViewAs(const Dims& shape) const;

  // This tensor if it is dense, and a dense copy otherwise.
  HostTensor Dense() const;
  // A dense tensor with memory of its own.
  HostTensor Copy() const;
  // The same view, marked as not to be written.
  HostTensor ReadOnly() const;
  // The elements in row-major order, for arithmetic types.
  std::vector<double> ToDoubles() const;
  std::vector<int64_t> ToInts() const;
  HostTensor Cast(DType dtype) const;

  // Hands the row-major bytes to `write(offset, piece)`, in order, while
  // holding about 40 MiB of a mapped tensor in memory at most.
  void Stream(
      const std::function<void(int64_t, std::string_view)>& write) const;

  // The same bytes seen the same way, as tied weights are.
  bool IsSameView(const HostTensor& other) const;
  bool Overlaps(const HostTensor& other) const;
  // The same type, shape and bits.
  bool operator==(const HostTensor& other) const;

 private:
  HostTensor Restride(Dims shape, Dims strides, int64_t offset = 0) const;
  std::optional<Dims> StridesAs(const Dims& shape) const;

  DType dtype_ = DType::kUnknown;
  Dims shape_;
  Dims strides_;
  Bytes bytes_;
};

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_TENSOR_H_
