#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_CODES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_CODES_H_

// TorchScript writes types and memory formats as integers.

#include <cstdint>
#include <optional>
#include <string_view>

#include "ferry/core/tensor/dtype.h"

namespace ferry::torchscript {

std::optional<DType> DTypeOfCode(int64_t code);
// -1 for a type that PyTorch lacks.
int64_t CodeOf(DType dtype);
// The same for the quantized types of 8 bits, by the type of their integers.
std::optional<DType> DTypeOfQuantizedCode(int64_t code);
int64_t QuantizedCodeOf(DType dtype);
// The name that operators take; empty for an unknown code.
std::string_view MemoryFormatOfCode(int64_t code);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_CODES_H_
