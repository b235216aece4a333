#ifndef FERRY_CORE_TENSOR_HOST_VALUE_H_
#define FERRY_CORE_TENSOR_HOST_VALUE_H_

#include <variant>
#include <vector>

#include "ferry/core/tensor/tensor.h"

namespace ferry {

// What an ONNX model takes and gives: an empty optional, a tensor, or a
// sequence of tensors.
using HostValue =
    std::variant<std::monostate, HostTensor, std::vector<HostTensor>>;

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_HOST_VALUE_H_
