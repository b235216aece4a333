#ifndef FERRY_CORE_TENSOR_WIDEN_H_
#define FERRY_CORE_TENSOR_WIDEN_H_

#include <cstdint>

namespace ferry {

// These convert `count` elements, at any alignment, to floats. Every use of a
// 16-bit weight takes this path.
void WidenFloat16(const char* in, int64_t count, float* out);
void WidenBFloat16(const char* in, int64_t count, float* out);

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_WIDEN_H_
