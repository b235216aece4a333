#ifndef FERRY_CORE_TENSOR_DTYPE_H_
#define FERRY_CORE_TENSOR_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace ferry {

// An element type. The numbers are ONNX's.
enum class DType : uint8_t {
  kUnknown = 0,
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kString = 8,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kC64 = 14,
  kC128 = 15,
  kBF16 = 16,
  kF8E4M3 = 17,
  kF8E4M3Uz = 18,
  kF8E5M2 = 19,
  kF8E5M2Uz = 20,
  kU4 = 21,
  kI4 = 22,
  kF4E2M1 = 23,
  kF8E8M0 = 24,
  kU2 = 25,
  kI2 = 26,
};

// kUnknown for a number that ONNX does not define.
DType DTypeFromOnnx(int64_t code);
// Accepts the short name ("f32") and NumPy's or PyTorch's ("float32").
std::optional<DType> DTypeFromName(std::string_view name);

std::string_view NameOf(DType dtype);
// Bytes per element in memory, where types narrower than a byte take a whole
// one; 0 for strings.
int64_t SizeOf(DType dtype);
// Bits per element in an ONNX file.
int BitsOf(DType dtype);
bool IsFloat(DType dtype);
bool IsComplex(DType dtype);
// Neither is true of bool.
bool IsInteger(DType dtype);
bool IsUnsigned(DType dtype);
inline bool IsHalf(DType dtype) {
  return dtype == DType::kF16 || dtype == DType::kBF16;
}
// Whether `Tensor` can convert the elements to and from numbers.
bool IsArithmetic(DType dtype);

// The extreme values, as far as int64 holds them, of an integer type or bool.
int64_t LowestInteger(DType dtype);
int64_t HighestInteger(DType dtype);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(NameOf(dtype));
}

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_DTYPE_H_
