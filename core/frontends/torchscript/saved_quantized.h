#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_QUANTIZED_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_QUANTIZED_H_

// How an archive's pickles hold quantized tensors. They are read as inert
// records, whose arguments are checked here.

#include <string>
#include <string_view>

#include "ferry/core/frontends/torchscript/machine.h"
#include "ferry/core/io/pickle.h"

namespace ferry::torchscript {

// The types of the saved tensors that only embeddings read. Their codes have
// been widened to a byte each.
inline constexpr std::string_view kByteTable = "quint8 with float zero points";
inline constexpr std::string_view kNibbleTable = "quint4x2";

// Whether a pickle names this global to describe a quantized tensor.
bool DescribesQuantizedTensor(std::string_view global);
bool IsSavedQuantizedTensor(const PickleValue& value);

Datum LoadQuantizedTensor(Machine& machine, const PickleValue& record,
                          const std::string& path);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_QUANTIZED_H_
