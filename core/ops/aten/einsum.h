#ifndef FERRY_CORE_OPS_ATEN_EINSUM_H_
#define FERRY_CORE_OPS_ATEN_EINSUM_H_

#include <string_view>
#include <vector>

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// Contracts the operands from left to right, by matrix products. They have one
// type, and there is at least one.
Val Einsum(std::string_view equation, const std::vector<Val>& operands);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_EINSUM_H_
