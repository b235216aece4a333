#ifndef FERRY_CORE_TENSOR_NARROW_H_
#define FERRY_CORE_TENSOR_NARROW_H_

#include <span>

#include "ferry/core/tensor/half.h"

namespace ferry {

// Rounds each value as Float16's constructor does, several at a time. Returns
// false if a finite number became infinite.
bool NarrowToFloat16(std::span<const float> values, Float16* out);

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_NARROW_H_
