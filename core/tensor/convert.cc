// Converts elements to and from double and int64.
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "ferry/core/tensor/half.h"
#include "ferry/core/tensor/tensor.h"
#include "ferry/core/tensor/unaligned.h"
#include "ferry/core/tensor/widen.h"

namespace ferry {
namespace {

// Calls `visit` with a value of the C++ type of an arithmetic `dtype`.
template <typename Visitor>
void WithElementType(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kBool:
      return visit(bool{});
    case DType::kU8:
      return visit(uint8_t{});
    case DType::kI8:
      return visit(int8_t{});
    case DType::kU16:
      return visit(uint16_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kU32:
      return visit(uint32_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kU64:
      return visit(uint64_t{});
    case DType::kI64:
      return visit(int64_t{});
    case DType::kF16:
      return visit(Float16{});
    case DType::kBF16:
      return visit(BFloat16{});
    case DType::kF32:
      return visit(float{});
    case DType::kF64:
      return visit(double{});
    default:
      return;
  }
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return Convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    // Out of range, C++ leaves the result undefined. Every processor gets the
    // one that PyTorch has on x86.
    return static_cast<To>(std::fabs(value) < 0x1p63
                               ? static_cast<int64_t>(value)
                               : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

template <typename Number>
HostTensor Store(DType dtype, Dims shape, std::span<const Number> values) {
  HostTensor tensor = HostTensor::Uninitialized(dtype, std::move(shape));
  WithElementType(dtype, [&]<typename T>(T) {
    auto* out = reinterpret_cast<T*>(tensor.bytes().mutable_data());
    for (const Number value : values) *out++ = Convert<T>(value);
  });
  return tensor;
}

template <typename Number>
std::vector<Number> Load(const HostTensor& tensor) {
  const HostTensor dense =
      IsHalf(tensor.dtype()) ? tensor.Cast(DType::kF32) : tensor.Dense();
  std::vector<Number> values(dense.numel());
  WithElementType(dense.dtype(), [&]<typename T>(T) {
    const char* in = dense.bytes().data();
    for (Number& value : values) {
      if constexpr (std::is_same_v<T, bool>) {
        value = *in != 0 ? 1 : 0;  // A file may hold any byte here.
      } else {
        value = Convert<Number>(LoadUnaligned<T>(in));
      }
      in += sizeof(T);
    }
  });
  return values;
}

}  // namespace

HostTensor HostTensor::FromDoubles(DType dtype, Dims shape,
                                   std::span<const double> values) {
  return Store(dtype, std::move(shape), values);
}

HostTensor HostTensor::FromInts(DType dtype, Dims shape,
                                std::span<const int64_t> values) {
  return Store(dtype, std::move(shape), values);
}

std::vector<double> HostTensor::ToDoubles() const {
  return Load<double>(*this);
}
std::vector<int64_t> HostTensor::ToInts() const { return Load<int64_t>(*this); }

HostTensor HostTensor::Cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (dtype == DType::kF32 && IsHalf(dtype_)) {
    HostTensor wide = Uninitialized(dtype, shape_);
    (dtype_ == DType::kF16 ? WidenFloat16 : WidenBFloat16)(
        Dense().bytes().data(), numel(),
        reinterpret_cast<float*>(wide.bytes().mutable_data()));
    return wide;
  }
  // The upper half of u64 is negative in `ToInts`.
  const bool as_reals =
      IsFloat(dtype_) || (dtype_ == DType::kU64 && IsFloat(dtype));
  return as_reals ? FromDoubles(dtype, shape_, ToDoubles())
                  : FromInts(dtype, shape_, ToInts());
}

}  // namespace ferry
