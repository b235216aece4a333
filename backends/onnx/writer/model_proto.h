#ifndef FERRY_BACKENDS_ONNX_WRITER_MODEL_PROTO_H_
#define FERRY_BACKENDS_ONNX_WRITER_MODEL_PROTO_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/backends/onnx_program.h"
#include "onnx/onnx_pb.h"

namespace ferry::onnx_backend {

// An initializer too large to copy into a protobuf message.
struct Weight {
  onnx::TensorProto header;  // Its name, type and shape.
  HostTensor tensor;
  std::optional<HostTensor> row_factors;  // See kStreamedConstantOp.
};

// Fills `model` with everything but its large initializers, which it returns.
std::vector<Weight> BuildModelProto(const OnnxProgram& program,
                                    bool source_locations,
                                    onnx::ModelProto& model);

void SetType(const Type& type, onnx::TypeProto& proto);
void SetAttribute(const NamedArg& attribute, onnx::AttributeProto& proto);

// Merges what ONNX's shape inference finds into `model`. If that fails, it
// changes nothing and returns why.
std::string InferShapes(const std::vector<Weight>& weights,
                        onnx::ModelProto& model);

// Runs ONNX's checker and its strict shape inference, which changes `model`.
absl::Status CheckModelProto(const std::vector<Weight>& weights,
                             onnx::ModelProto& model);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_WRITER_MODEL_PROTO_H_
