#ifndef FERRY_CORE_TENSOR_VALUE_INFO_H_
#define FERRY_CORE_TENSOR_VALUE_INFO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ferry/core/tensor/dtype.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

// What an ONNX model takes and gives: an empty optional, a tensor, or a
// sequence of tensors.
using HostValue =
    std::variant<std::monostate, HostTensor, std::vector<HostTensor>>;

struct DeclaredDim {
  std::optional<int64_t> size;  // Nothing for a dynamic axis.
  std::string name;             // A dynamic axis may have one.
};

// An input or output of an ONNX model, as the model declares it.
struct ValueInfo {
  std::string name;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<DeclaredDim>> dims;  // Nothing if any rank will do.
  bool is_sequence = false;  // Of tensors of that dtype and those dims.
  bool is_optional = false;
};

// "f32[batch,3]", "optional sequence of i64[?]".
std::string TypeText(const ValueInfo& info);

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_VALUE_INFO_H_
