#include <exception>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/writer/model_proto.h"
#include "ferry/backends/onnx/writer/writer.h"
#include "onnx/checker.h"
#include "onnx/defs/schema.h"
#include "onnx/shape_inference/implementation.h"

namespace ferry {

void PrepareChecker() { onnx::OpSchemaRegistry::Schema("Identity"); }

namespace onnx_backend {
namespace {

// As inputs, the weights have their types without their data.
void DeclareAsInputs(const std::vector<Weight>& weights,
                     onnx::ModelProto& model) {
  for (const Weight& weight : weights) {
    onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
    input.set_name(weight.header.name());
    onnx::TypeProto::Tensor& type =
        *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(weight.header.data_type());
    for (const int64_t size : weight.header.dims())
      type.mutable_shape()->add_dim()->set_dim_value(size);
  }
}

}  // namespace

std::string InferShapes(const std::vector<Weight>& weights,
                        onnx::ModelProto& model) {
  onnx::ModelProto inferred = model;
  DeclareAsInputs(weights, inferred);
  try {
    onnx::shape_inference::InferShapes(
        inferred, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/true,
                                    /*strict_mode_val=*/1,
                                    /*data_prop_val=*/true));
  } catch (const std::exception& error) {
    return absl::StrCat("ONNX's shape inference failed, and added nothing: ",
                        error.what());
  }
  *inferred.mutable_graph()->mutable_input() = model.graph().input();
  model = inferred;
  return "";
}

absl::Status CheckModelProto(const std::vector<Weight>& weights,
                             onnx::ModelProto& model) {
  DeclareAsInputs(weights, model);
  try {
    onnx::checker::check_model(model);
    onnx::shape_inference::InferShapes(
        model, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/true,
                                    /*strict_mode_val=*/1));
  } catch (const std::exception& error) {
    return absl::UnimplementedError(
        absl::StrCat("ONNX's checker rejects the export: ", error.what()));
  }
  return absl::OkStatus();
}

}  // namespace onnx_backend
}  // namespace ferry
