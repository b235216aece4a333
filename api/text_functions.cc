#include "ferry/api/text_functions.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_cat.h"
#include "ferry/api/foreign_nodes.h"
#include "ferry/backends/onnx/writer/model_proto.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/onnx_functions.h"
#include "ferry/shapes/parse.h"
#include "onnx/defs/parser.h"
#include "onnx/shape_inference/implementation.h"

namespace ferry {
namespace {

// ONNX's parser recurses without a limit, and protobuf reads back only 100
// nested messages, of which each subgraph takes three.
constexpr int kMaxNesting = 30;

bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  char skip_to = 0;  // What ends the string or comment that is open.
  for (size_t i = 0; i < text.size() && depth <= kMaxNesting; ++i) {
    const char c = text[i];
    if (skip_to != 0) {
      if (skip_to == '"' && c == '\\') ++i;
      if (c == skip_to) skip_to = 0;
    } else if (c == '"' || c == '#') {
      skip_to = c == '#' ? '\n' : c;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMaxNesting;
}

onnx::FunctionProto Decode(const std::string& bytes) {
  onnx::FunctionProto function;
  (void)function.ParseFromString(bytes);
  return function;
}

void CollectOperators(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
    const std::function<void(const onnx::NodeProto&)>& visit) {
  for (const onnx::NodeProto& node : nodes) {
    visit(node);
    for (const auto& attribute : node.attribute())
      CollectOperators(attribute.g().node(), visit);
  }
}

// An integer that Python passes for a float attribute must become a float.
bool IsFloatAttribute(const onnx::FunctionProto& function,
                      const std::string& name) {
  bool real = false;
  const auto note = [&](const onnx::AttributeProto& use,
                        const std::string& used) {
    real |= used == name && (use.type() == onnx::AttributeProto::FLOAT ||
                             use.type() == onnx::AttributeProto::FLOATS);
  };
  for (const auto& declared : function.attribute_proto())
    note(declared, declared.name());
  CollectOperators(function.node(), [&](const onnx::NodeProto& node) {
    for (const auto& use : node.attribute()) note(use, use.ref_attr_name());
  });
  return real;
}

// For a source that records no types. A size that ONNX cannot tell is invalid.
std::vector<Type> InferTypes(const onnx::FunctionProto& function,
                             const std::vector<Arg>& inputs,
                             const std::vector<NamedArg>& attributes) {
  std::vector<onnx::AttributeProto> settings;
  for (const NamedArg& attribute : attributes)
    onnx_backend::SetAttribute(attribute, settings.emplace_back());
  std::vector<onnx::TypeProto> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Value* input = inputs[i].value())
      onnx_backend::SetType(input->type, given[i]);
  }
  std::vector<Type> types;
  try {
    for (const auto& result : onnx::shape_inference::InferFunctionOutputTypes(
             function, given, settings)) {
      if (!result.tensor_type().has_shape()) return {};
      Type& type = types.emplace_back(
          Type{DTypeFromOnnx(result.tensor_type().elem_type())});
      for (const auto& dim : result.tensor_type().shape().dim()) {
        type.shape.push_back(
            dim.has_dim_value()
                ? Expr(dim.dim_value())
                : ParseExpr(dim.dim_param()).value_or(Expr::Invalid()));
      }
    }
  } catch (const std::exception&) {
    return {};
  }
  return types;
}

}  // namespace

absl::StatusOr<Functions> ParseFunctions(std::string_view content) {
  const std::string text = AsUtf8(content);
  if (text.find('\0') != std::string::npos)
    return absl::InvalidArgumentError("it is not text");
  if (NestsTooDeeply(text)) {
    return absl::InvalidArgumentError(
        absl::StrCat("brackets nest more than ", kMaxNesting, " deep"));
  }
  onnx::OnnxParser parser(text.c_str());
  Functions functions;
  try {
    while (!parser.EndOfInput()) {
      onnx::FunctionProto function;
      if (const auto status = parser.Parse(function); !status.IsOK())
        return absl::InvalidArgumentError(status.ErrorMessage());
      const std::string op =
          absl::StrCat(function.domain(), "::", function.name());
      if (function.domain().empty()) {
        return absl::InvalidArgumentError(
            absl::StrCat("the function ", function.name(),
                         " needs the operator's namespace as its domain"));
      }
      if (!functions.try_emplace(op, function.SerializeAsString()).second)
        return absl::InvalidArgumentError(
            absl::StrCat(op, " is defined twice"));
    }
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("a number is malformed: ", error.what()));
  }
  if (functions.empty())
    return absl::InvalidArgumentError("it defines no function");
  return functions;
}

absl::Status CheckCalls(const Functions& functions) {
  // Far more than one operator needs. A model may call it many times.
  constexpr int64_t kMaxFunctionNodes = 100'000;
  onnx::ModelProto model;
  for (const auto& [op, bytes] : functions) {
    const onnx::FunctionProto& function = *model.add_functions() =
        Decode(bytes);
    onnx::NodeProto& call = *model.mutable_graph()->add_node();
    call.set_domain(function.domain());
    call.set_op_type(function.name());
    call.set_overload(function.overload());
  }
  return CheckFunctionCalls(model, kMaxFunctionNodes);
}

std::vector<Arg> CallFunction(const std::string& bytes, ops::Builder& builder,
                              const Node& node, std::span<const Arg> args,
                              std::span<const NamedArg> keywords) {
  const onnx::FunctionProto function = Decode(bytes);
  std::vector<std::string> names(function.input().begin(),
                                 function.input().end());
  names.insert(names.end(), function.attribute().begin(),
               function.attribute().end());
  for (const auto& attribute : function.attribute_proto())
    names.push_back(attribute.name());
  if (!builder.Check(
          args.size() <= names.size(),
          absl::StrCat(node.op,
                       " has more arguments than its function takes"))) {
    return {};
  }
  std::vector<Arg> bound(args.begin(), args.end());
  bound.resize(names.size());
  for (const auto& [name, arg] : keywords) {
    const auto found = std::ranges::find(names, name);
    if (!builder.Check(found != names.end(),
                       absl::StrCat("the function for ", node.op,
                                    " has no parameter ", name))) {
      return {};
    }
    bound[found - names.begin()] = arg;
  }

  std::vector<Arg> inputs;
  std::vector<NamedArg> attributes;
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::cmp_less(i, function.input_size())) {
      inputs.push_back(AsInput(builder, node, bound[i]));
    } else if (!bound[i].is_none()) {
      const bool real = IsFloatAttribute(function, names[i]);
      attributes.push_back(
          {names[i], bound[i].MapLeaves([&](const Arg& leaf) {
             builder.Check(leaf.AsDouble() || leaf.kind() == Arg::Kind::kString,
                           absl::StrCat(node.op, ": the attribute ", names[i],
                                        " is not known at export; make it an "
                                        "input of the function"));
             return real ? Arg(leaf.AsDouble().value_or(0)) : leaf;
           })});
    }
  }
  if (!builder.ok()) return {};
  std::vector<Type> types = RecordedTypes(node);
  if (types.empty()) types = InferTypes(function, inputs, attributes);
  return AppendForeign(
      builder, node, absl::StrCat(function.domain(), "::", function.name()),
      std::move(inputs), std::move(attributes), std::move(types));
}

std::vector<std::string> OperatorsIn(const std::string& function) {
  std::vector<std::string> names;
  CollectOperators(Decode(function).node(), [&](const onnx::NodeProto& node) {
    names.push_back(absl::StrCat(node.domain(), "::", node.op_type()));
  });
  return names;
}

}  // namespace ferry
