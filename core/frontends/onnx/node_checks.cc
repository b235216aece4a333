#include "ferry/core/frontends/onnx/node_checks.h"

#include <algorithm>
#include <deque>
#include <exception>
#include <string>
#include <unordered_map>

#include "ferry/core/base/lists.h"
#include "onnx/shape_inference/implementation.h"

namespace ferry {
namespace {

// The schemas do not check that a node and its graphs have as many values.
bool FitsItsGraphs(const onnx::NodeProto& node) {
  const bool loop = node.op_type() == "Loop";
  if (!loop && node.op_type() != "If") return true;
  return std::ranges::all_of(node.attribute(), [&](const auto& attribute) {
    const onnx::GraphProto& graph = attribute.g();
    if (!loop)
      return attribute.has_g() && graph.output_size() == node.output_size();
    return node.input_size() >= 2 && graph.input_size() == node.input_size() &&
           graph.output_size() == node.output_size() + 1 &&
           node.output_size() + 2 >= node.input_size() &&
           std::none_of(node.input().begin() + 2, node.input().end(),
                        [](const std::string& name) { return name.empty(); });
  });
}

// Inference gives up on some of these faults without an error.
bool HasSoundWindows(const onnx::NodeProto& node, int rank) {
  constexpr int64_t kLargest = 1 << 30;
  return rank > 2 &&
         std::ranges::all_of(node.attribute(), [&](const auto& list) {
           const bool positive =
                          IsOneOf(list.name(),
                                  {"dilations", "kernel_shape", "strides"}),
                      two_sides = list.name() == "pads";
           if (!positive && !two_sides && list.name() != "output_padding")
             return true;
           return list.ints_size() == (rank - 2) * (two_sides ? 2 : 1) &&
                  std::ranges::all_of(list.ints(), [&](int64_t item) {
                    return item >= (positive ? 1 : -kLargest) &&
                           item <= kLargest;
                  });
         });
}

bool ShapesAgree(const onnx::TypeProto& a, const onnx::TypeProto& b) {
  if (!a.tensor_type().has_shape() || !b.tensor_type().has_shape()) return true;
  return std::ranges::equal(
      a.tensor_type().shape().dim(), b.tensor_type().shape().dim(),
      [](const auto& x, const auto& y) {
        return !x.has_dim_value() || !y.has_dim_value() || y.dim_value() < 0 ||
               x.dim_value() == y.dim_value();
      });
}

class TypeChecker {
 public:
  // Notes the values of `graph`. Those of a sibling graph are overwritten.
  void Enter(onnx::GraphProto& graph) {
    for (auto* values : {graph.mutable_input(), graph.mutable_value_info(),
                         graph.mutable_output()}) {
      for (onnx::ValueInfoProto& value : *values) {
        constants_.erase(value.name());
        if (value.has_type()) types_[value.name()] = value.mutable_type();
      }
    }
    for (const onnx::TensorProto& weight : graph.initializer()) {
      onnx::TypeProto& type = weight_types_.emplace_back();
      type.mutable_tensor_type()->set_elem_type(weight.data_type());
      onnx::TensorShapeProto& shape =
          *type.mutable_tensor_type()->mutable_shape();
      for (const int64_t size : weight.dims())
        shape.add_dim()->set_dim_value(size);
      types_[weight.name()] = &type;
      AddConstant(weight.name(), weight);
    }
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.op_type() == "Constant" && node.attribute_size() == 1 &&
          node.attribute(0).has_t())
        AddConstant(node.output(0), node.attribute(0).t());
    }
  }

  bool Fits(onnx::NodeProto& node, const onnx::OpSchema& schema) const {
    if (!schema.has_type_and_shape_inference_function() ||
        std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g) ||
        !std::ranges::all_of(node.input(), [&](const std::string& name) {
          return name.empty() || types_.contains(name);
        })) {
      return true;
    }
    if (schema.attributes().contains("kernel_shape")) {
      const auto& x = types_.at(node.input(0))->tensor_type();
      if (x.has_shape() && !HasSoundWindows(node, x.shape().dim_size()))
        return false;
    }
    try {
      const onnx::ShapeInferenceOptions options;
      onnx::shape_inference::InferenceContextImpl context(
          node, types_, constants_, {}, options);
      schema.GetTypeAndShapeInferenceFunction()(context);
      for (int i = 0; i < node.output_size(); ++i) {
        const auto recorded = types_.find(node.output(i));
        if (recorded != types_.end() &&
            !ShapesAgree(*context.getOutputType(i), *recorded->second))
          return false;
      }
    } catch (const std::exception&) {
      return false;
    }
    return true;
  }

 private:
  void AddConstant(const std::string& name, const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
      constants_[name] = &tensor;
  }

  std::unordered_map<std::string, onnx::TypeProto*> types_;
  std::unordered_map<std::string, const onnx::TensorProto*> constants_;
  std::deque<onnx::TypeProto> weight_types_;
};

}  // namespace

bool FitsSchema(const onnx::NodeProto& node, const onnx::OpSchema& schema) {
  try {
    schema.Verify(node);
  } catch (const std::exception&) {
    return false;
  }
  return FitsItsGraphs(node);
}

void FindMistypedNodes(
    onnx::GraphProto& graph,
    const std::function<const onnx::OpSchema*(const onnx::NodeProto&)>&
        schema_of,
    const std::function<void(onnx::NodeProto&)>& reject) {
  TypeChecker checker;
  const std::function<void(onnx::GraphProto&)> check =
      [&](onnx::GraphProto& each) {
        checker.Enter(each);
        for (onnx::NodeProto& node : *each.mutable_node()) {
          for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
            if (attribute.has_g()) check(*attribute.mutable_g());
          }
          const onnx::OpSchema* schema = schema_of(node);
          if (schema != nullptr && !checker.Fits(node, *schema)) reject(node);
        }
      };
  check(graph);
}

}  // namespace ferry
