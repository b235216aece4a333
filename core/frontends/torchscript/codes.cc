#include "ferry/core/frontends/torchscript/codes.h"

#include <iterator>
#include <utility>

namespace ferry::torchscript {
namespace {

using enum DType;

constexpr std::pair<int64_t, DType> kDTypes[] = {
    {0, kU8},        {1, kI8},    {2, kI16},     {3, kI32},     {4, kI64},
    {5, kF16},       {6, kF32},   {7, kF64},     {9, kC64},     {10, kC128},
    {11, kBool},     {15, kBF16}, {23, kF8E5M2}, {24, kF8E4M3}, {25, kF8E5M2Uz},
    {26, kF8E4M3Uz}, {27, kU16},  {28, kU32},    {29, kU64}};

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

std::string_view MemoryFormatOfCode(int64_t code) {
  constexpr std::string_view kNames[] = {"contiguous", "preserve",
                                         "channels_last", "channels_last_3d"};
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : "";
}

}  // namespace ferry::torchscript
