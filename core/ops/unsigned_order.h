#ifndef FERRY_CORE_OPS_UNSIGNED_ORDER_H_
#define FERRY_CORE_OPS_UNSIGNED_ORDER_H_

#include <string_view>

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// The evaluator holds integers as i64, and runtimes have few kernels for u64,
// so both would take numbers from 2^63 on as negative. Adding 2^63 maps u64 to
// i64 in order.

// Whether this call of a primitive depends on the order of u64 numbers.
bool NeedsUnsignedOrder(std::string_view primitive, const Call& call);
// Expresses such a call in i64, or refuses it.
Val InUnsignedOrder(std::string_view primitive, const Call& call);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_UNSIGNED_ORDER_H_
