#ifndef FERRY_CORE_OPS_FAILURE_H_
#define FERRY_CORE_OPS_FAILURE_H_

#include <cstdint>
#include <string>

#include "ferry/core/ir/graph.h"

namespace ferry::ops {

// Why an operator could not be added to a graph.
struct Failure {
  enum class Kind : uint8_t {
    kInvalid,      // PyTorch would raise an error too.
    kUnsupported,  // Ferry or ONNX cannot express it.
    kDisproved,    // The model contradicts how its sizes were declared.
    kUndecided,    // The declared sizes leave a choice open.
  };

  Kind kind = Kind::kInvalid;
  std::string cause;   // One line.
  std::string remedy;  // Empty if there is none to offer.
  LocationPtr location;
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_FAILURE_H_
