// How kernels reach memory.
#ifndef FERRY_RUNTIME_KERNELS_VIEW_H_
#define FERRY_RUNTIME_KERNELS_VIEW_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ferry/core/tensor/dtype.h"
#include "ferry/core/tensor/half.h"
#include "ferry/runtime/kernels/portability.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace ferry::runtime::kernels {

// The C++ type that a kernel computes in, whatever the elements are stored as.
enum class Number : uint8_t { kFloat, kDouble, kSigned, kUnsigned };

// These call `visit` with a zero of that type.
template <typename Visitor>
FERRY_HD void WithNumber(Number number, Visitor visit) {
  switch (number) {
    case Number::kFloat:
      return visit(float{});
    case Number::kDouble:
      return visit(double{});
    case Number::kSigned:
      return visit(int64_t{});
    case Number::kUnsigned:
      return visit(uint64_t{});
  }
}
template <typename Visitor>
FERRY_HD void WithReal(Number number, Visitor visit) {
  return number == Number::kFloat ? visit(float{}) : visit(double{});
}

// As static_cast, but defined for floats that no integer can hold.
template <typename To, typename From>
FERRY_HD To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::fabs(value) < 0x1p63)
      return static_cast<To>(static_cast<int64_t>(value));
    if (std::is_same_v<To, uint64_t> && value > 0 && value < 0x1p64)
      return static_cast<To>(value);
    return static_cast<To>(std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

#ifdef __CUDA_ARCH__
using Half = __half;
using BrainHalf = __nv_bfloat16;
#else
using Half = Float16;
using BrainHalf = BFloat16;
#endif

// Set when a kernel that runs on the host reaches outside a view. The access is
// dropped, and the device fails the launch.
inline thread_local bool overran = false;

// A buffer on the device that runs the kernel. On the host it may have any
// alignment, as mapped weights do.
struct View {
  FERRY_HD bool present() const { return dtype != DType::kUnknown; }

  // Get and Set treat the buffer as an array of T.
  template <typename T>
  FERRY_HD T Get(int64_t i) const {
#ifdef __CUDA_ARCH__
    return reinterpret_cast<const T*>(data)[i];
#else
    T value = {};
    if (Holds<T>(i)) std::memcpy(&value, data + i * sizeof(T), sizeof(T));
    return value;
#endif
  }
  template <typename T>
  FERRY_HD void Set(int64_t i, T value) const {
#ifdef __CUDA_ARCH__
    reinterpret_cast<T*>(data)[i] = value;
#else
    if (Holds<T>(i)) std::memcpy(data + i * sizeof(T), &value, sizeof(T));
#endif
  }

  // Load and Store convert from and to an arithmetic `dtype`.
  template <typename T>
  FERRY_HD T Load(int64_t i) const {
    if (dtype == DType::kF32) return Convert<T>(Get<float>(i));
    return LoadOther<T>(*this, i);
  }
  template <typename T>
  FERRY_HD void Store(int64_t i, T value) const {
    if (dtype == DType::kF32) return Set(i, static_cast<float>(value));
    StoreOther(*this, i, value);
  }

  // Copies one element of any type.
  FERRY_HD void Copy(int64_t i, const View& from, int64_t j) const {
    switch (element_size) {
      case 1:
        return Set(i, from.Get<uint8_t>(j));
      case 2:
        return Set(i, from.Get<uint16_t>(j));
      case 4:
        return Set(i, from.Get<uint32_t>(j));
      case 8:
        return Set(i, from.Get<uint64_t>(j));
      default:
        Set(2 * i, from.Get<uint64_t>(2 * j));
        Set(2 * i + 1, from.Get<uint64_t>(2 * j + 1));
    }
  }

  char* data = nullptr;
  int64_t bytes = 0;
  DType dtype = DType::kUnknown;
  uint8_t element_size = 0;
  Number number = Number::kFloat;

 private:
  template <typename T>
  bool Holds(int64_t i) const {
    if (static_cast<uint64_t>(i) < bytes / sizeof(T)) [[likely]]
      return true;
    overran = true;
    return false;
  }

  // Out of line, or each access would compile to a dozen conversions.
  template <typename T>
  FERRY_NOINLINE FERRY_HD static T LoadOther(View v, int64_t i) {
    switch (v.dtype) {
      case DType::kBool:
        return v.Get<uint8_t>(i) != 0 ? 1 : 0;
      case DType::kU8:
        return Convert<T>(v.Get<uint8_t>(i));
      case DType::kI8:
        return Convert<T>(v.Get<int8_t>(i));
      case DType::kU16:
        return Convert<T>(v.Get<uint16_t>(i));
      case DType::kI16:
        return Convert<T>(v.Get<int16_t>(i));
      case DType::kU32:
        return Convert<T>(v.Get<uint32_t>(i));
      case DType::kI32:
        return Convert<T>(v.Get<int32_t>(i));
      case DType::kU64:
        return Convert<T>(v.Get<uint64_t>(i));
      case DType::kI64:
        return Convert<T>(v.Get<int64_t>(i));
      case DType::kF16:
        return Convert<T>(static_cast<float>(v.Get<Half>(i)));
      case DType::kBF16:
        return Convert<T>(static_cast<float>(v.Get<BrainHalf>(i)));
      default:
        return Convert<T>(v.Get<double>(i));
    }
  }
  template <typename T>
  FERRY_NOINLINE FERRY_HD static void StoreOther(View v, int64_t i, T value) {
    switch (v.dtype) {
      case DType::kBool:
        return v.Set<uint8_t>(i, value != 0 ? 1 : 0);
      case DType::kU8:
      case DType::kI8:
        return v.Set(i, Convert<uint8_t>(value));
      case DType::kU16:
      case DType::kI16:
        return v.Set(i, Convert<uint16_t>(value));
      case DType::kU32:
      case DType::kI32:
        return v.Set(i, Convert<uint32_t>(value));
      case DType::kU64:
        return v.Set(i, Convert<uint64_t>(value));
      case DType::kI64:
        return v.Set(i, Convert<int64_t>(value));
      case DType::kF16:
        return v.Set(i, Half(static_cast<float>(value)));
      case DType::kBF16:
        return v.Set(i, BrainHalf(static_cast<float>(value)));
      default:
        return v.Set(i, static_cast<double>(value));
    }
  }
};

// Where a kernel reports an element of its input that it cannot work with.
struct Fault {
  FERRY_HD void Raise(int64_t culprit) const {
    record.Set<int64_t>(0, 1);
    record.Set<int64_t>(1, culprit);
  }

  View record;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_VIEW_H_
