#ifndef FERRY_CORE_FRONTENDS_ONNX_NORMALIZE_H_
#define FERRY_CORE_FRONTENDS_ONNX_NORMALIZE_H_

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace ferry {

// Leads the operator of a node that ONNX's own domain does not define, or that
// does not fit the definition.
inline constexpr char kUndefinedMark = '?';

// Spells out what a model from any exporter leaves implicit:
// - its functions are inlined;
// - its values have the types that ONNX can infer;
// - each size is a number or an expression, over new symbols where need be, and
//   a tensor of unknown rank has the one size `?`;
// - its nodes have their default attributes, and names for all outputs.
absl::Status Normalize(onnx::ModelProto& model);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_ONNX_NORMALIZE_H_
