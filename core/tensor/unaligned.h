#ifndef FERRY_CORE_TENSOR_UNALIGNED_H_
#define FERRY_CORE_TENSOR_UNALIGNED_H_

#include <cstring>

namespace ferry {

// Reads a little-endian value from any alignment.
template <typename T>
T LoadUnaligned(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_UNALIGNED_H_
