#include "ferry/core/frontends/torchscript/codes.h"

#include <iterator>
#include <utility>

namespace ferry::torchscript {
namespace {

constexpr std::pair<int64_t, DType> kDTypes[] = {
    {0, DType::kU8},        {1, DType::kI8},      {2, DType::kI16},
    {3, DType::kI32},       {4, DType::kI64},     {5, DType::kF16},
    {6, DType::kF32},       {7, DType::kF64},     {9, DType::kC64},
    {10, DType::kC128},     {11, DType::kBool},   {15, DType::kBF16},
    {23, DType::kF8E5M2},   {24, DType::kF8E4M3}, {25, DType::kF8E5M2Uz},
    {26, DType::kF8E4M3Uz}, {27, DType::kU16},    {28, DType::kU32},
    {29, DType::kU64}};

constexpr int64_t kQInt8 = 12, kQUInt8 = 13;

}  // namespace

std::optional<DType> DTypeOfCode(int64_t code) {
  for (const auto& [known, dtype] : kDTypes) {
    if (known == code) return dtype;
  }
  return std::nullopt;
}

int64_t CodeOf(DType dtype) {
  for (const auto& [code, known] : kDTypes) {
    if (known == dtype) return code;
  }
  return -1;
}

std::optional<DType> DTypeOfQuantizedCode(int64_t code) {
  if (code != kQInt8 && code != kQUInt8) return std::nullopt;
  return code == kQInt8 ? DType::kI8 : DType::kU8;
}

int64_t QuantizedCodeOf(DType dtype) {
  return dtype == DType::kI8 ? kQInt8 : kQUInt8;
}

std::string_view MemoryFormatOfCode(int64_t code) {
  constexpr std::string_view kNames[] = {"contiguous", "preserve",
                                         "channels_last", "channels_last_3d"};
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : "";
}

}  // namespace ferry::torchscript
