#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_OPERATOR_VERSION_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_OPERATOR_VERSION_H_

#include <cstdint>

namespace ferry::torchscript {

// What an archive's age decides about the meaning of its operators.
struct OperatorVersion {
  // PyTorch 1.13 made `//` on tensors round down, without a new version number.
  enum class FloorDivide : uint8_t { kFloors, kTruncates, kUnknown };

  int64_t number = 0;
  FloorDivide floor_divide = FloorDivide::kFloors;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_OPERATOR_VERSION_H_
