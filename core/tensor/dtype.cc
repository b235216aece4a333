#include "ferry/core/tensor/dtype.h"

#include <iterator>
#include <limits>

namespace ferry {
namespace {

enum class Family : uint8_t { kOther, kSigned, kUnsigned, kFloat, kComplex };
using enum Family;

struct Traits {
  std::string_view name;
  std::string_view long_name;
  int bits;
  Family family;
};

// Indexed by DType.
constexpr Traits kTraits[] = {
    {"unknown", "unknown", 0, kOther},
    {"f32", "float32", 32, kFloat},
    {"u8", "uint8", 8, kUnsigned},
    {"i8", "int8", 8, kSigned},
    {"u16", "uint16", 16, kUnsigned},
    {"i16", "int16", 16, kSigned},
    {"i32", "int32", 32, kSigned},
    {"i64", "int64", 64, kSigned},
    {"string", "str", 0, kOther},
    {"bool", "bool", 8, kOther},
    {"f16", "float16", 16, kFloat},
    {"f64", "float64", 64, kFloat},
    {"u32", "uint32", 32, kUnsigned},
    {"u64", "uint64", 64, kUnsigned},
    {"c64", "complex64", 64, kComplex},
    {"c128", "complex128", 128, kComplex},
    {"bf16", "bfloat16", 16, kFloat},
    {"f8e4m3fn", "float8_e4m3fn", 8, kFloat},
    {"f8e4m3fnuz", "float8_e4m3fnuz", 8, kFloat},
    {"f8e5m2", "float8_e5m2", 8, kFloat},
    {"f8e5m2fnuz", "float8_e5m2fnuz", 8, kFloat},
    {"u4", "uint4", 4, kUnsigned},
    {"i4", "int4", 4, kSigned},
    {"f4e2m1", "float4_e2m1", 4, kFloat},
    {"f8e8m0", "float8_e8m0fnu", 8, kFloat},
    {"u2", "uint2", 2, kUnsigned},
    {"i2", "int2", 2, kSigned},
};

const Traits& TraitsOf(DType dtype) { return kTraits[static_cast<int>(dtype)]; }

}  // namespace

DType DTypeFromOnnx(int64_t code) {
  return code > 0 && code < std::ssize(kTraits) ? static_cast<DType>(code)
                                                : DType::kUnknown;
}

std::optional<DType> DTypeFromName(std::string_view name) {
  for (int code = 1; code < std::ssize(kTraits); ++code) {
    if (name == kTraits[code].name || name == kTraits[code].long_name) {
      return static_cast<DType>(code);
    }
  }
  return std::nullopt;
}

std::string_view NameOf(DType dtype) { return TraitsOf(dtype).name; }
int64_t SizeOf(DType dtype) { return (BitsOf(dtype) + 7) / 8; }
int BitsOf(DType dtype) { return TraitsOf(dtype).bits; }
bool IsFloat(DType dtype) { return TraitsOf(dtype).family == kFloat; }
bool IsComplex(DType dtype) { return TraitsOf(dtype).family == kComplex; }
bool IsUnsigned(DType dtype) { return TraitsOf(dtype).family == kUnsigned; }

bool IsInteger(DType dtype) {
  return IsUnsigned(dtype) || TraitsOf(dtype).family == kSigned;
}

bool IsArithmetic(DType dtype) {
  if (IsFloat(dtype)) return SizeOf(dtype) > 1;
  return dtype == DType::kBool || (IsInteger(dtype) && BitsOf(dtype) >= 8);
}

int64_t HighestInteger(DType dtype) {
  if (!IsInteger(dtype)) return 1;
  const int bits = TraitsOf(dtype).bits - (IsUnsigned(dtype) ? 0 : 1);
  return bits >= 63 ? std::numeric_limits<int64_t>::max()
                    : (int64_t{1} << bits) - 1;
}

int64_t LowestInteger(DType dtype) {
  return TraitsOf(dtype).family == kSigned ? -HighestInteger(dtype) - 1 : 0;
}

}  // namespace ferry
