#ifndef FERRY_BACKENDS_ONNX_INSPECTION_STAND_INS_H_
#define FERRY_BACKENDS_ONNX_INSPECTION_STAND_INS_H_

// Some rows match Ferry's own operators, which no file holds. They are tried on
// a stand-in for the ONNX node that such an operator becomes.

#include "ferry/backends/onnx/dialect.h"

namespace ferry::onnx_backend {

// Ferry's own operator for the node, or the empty name.
OpName OwnOperatorFor(const Node& node);

// Appends that operator to `scratch`. The node's shapes must be known. Null if
// it uses a feature that Ferry's operator lacks.
Node* AppendStandIn(const Node& node, Block& scratch);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_INSPECTION_STAND_INS_H_
