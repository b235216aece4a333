#include "ferry/runtime/interpreter/schemas.h"

#include <algorithm>
#include <exception>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/runtime/interpreter/contrib_schemas.h"
#include "onnx/defs/schema.h"
#include "onnx/shape_inference/attribute_binder.h"

namespace ferry::runtime {
namespace {

constexpr int kOldestOpset = 11;
// A function that passes an attribute on twice doubles it with each call.
constexpr size_t kMaxBoundBytes = 16 << 20;

onnx::TypeProto TypeOf(const Value& value) {
  onnx::TypeProto type;
  if (const auto* items = std::get_if<Sequence>(&value)) {
    auto* element = type.mutable_sequence_type()
                        ->mutable_elem_type()
                        ->mutable_tensor_type();
    if (!items->empty())
      element->set_elem_type(static_cast<int>(items->front().dtype));
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    type.mutable_tensor_type()->set_elem_type(static_cast<int>(tensor->dtype));
    auto* shape = type.mutable_tensor_type()->mutable_shape();
    for (const int64_t size : tensor->shape)
      shape->add_dim()->set_dim_value(size);
  }
  return type;
}

// The newest that a model of `opset` may use, or else the oldest: a body can be
// written in a later opset than the operator that it defines.
int BodyVersion(const std::vector<int>& versions, int opset) {
  const auto later = std::ranges::upper_bound(versions, opset);
  return later == versions.begin() ? *later : *std::prev(later);
}

bool BuildStandardBody(const Step& step, std::span<const Value* const> inputs,
                       onnx::FunctionProto& body) {
  const onnx::OpSchema& schema = *step.schema;
  if (schema.HasFunction()) {
    const auto* fixed = schema.GetFunction(
        BodyVersion(schema.function_opset_versions(), step.opset));
    if (fixed != nullptr) body = *fixed;
    return fixed != nullptr;
  }
  std::vector<onnx::TypeProto> types;
  for (const Value* input : inputs) types.push_back(TypeOf(*input));
  return schema.BuildContextDependentFunction(
      onnx::FunctionBodyBuildContextImpl(*step.proto, types), body,
      BodyVersion(schema.context_dependent_function_opset_versions(),
                  step.opset));
}

absl::Status CheckAgainstSchema(const Step& step) {
  try {
    step.schema->Verify(*step.proto);
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FindSchema(const Opsets& opsets, Step& step) {
  const onnx::NodeProto& node = *step.proto;
  const std::string domain = DomainOf(node.domain());
  const auto imported = opsets.find(domain);
  if (imported == opsets.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("no opset is imported for the domain '", domain, "'"));
  }
  step.opset = imported->second;
  if (domain == kContribDomain && step.opset == 1) {
    step.schema = FindContribSchema(node.op_type());
    return step.schema != nullptr
               ? CheckAgainstSchema(step)
               : absl::UnimplementedError(absl::StrCat(
                     "this operator of ", domain, " is not supported"));
  }
  const auto& known =
      onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  if (!known.contains(domain) || imported->second < 1 ||
      imported->second > known.at(domain).second) {
    return absl::UnimplementedError(absl::StrCat("opset ", imported->second,
                                                 domain.empty() ? "" : " of ",
                                                 domain, " is not supported"));
  }
  step.schema =
      onnx::OpSchemaRegistry::Schema(node.op_type(), step.opset, domain);
  if (step.schema == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("opset ", step.opset, " has no such operator"));
  }
  if (domain.empty() && step.opset < kOldestOpset &&
      step.schema !=
          onnx::OpSchemaRegistry::Schema(node.op_type(), kOldestOpset)) {
    return absl::UnimplementedError(
        absl::StrCat("its form in opset ", step.opset,
                     " is not supported; convert the model to opset ",
                     kOldestOpset, " or later"));
  }
  return CheckAgainstSchema(step);
}

absl::StatusOr<std::shared_ptr<const onnx::FunctionProto>> BindFunction(
    const Step& step, const onnx::FunctionProto* local,
    std::span<const Value* const> inputs) {
  auto body = std::make_shared<onnx::FunctionProto>();
  onnx::internal::AttributeMap values;
  if (local != nullptr) {
    *body = *local;
    for (const auto& fallback : local->attribute_proto())
      values[fallback.name()] = &fallback;
  } else {
    try {
      if (!BuildStandardBody(step, inputs, *body))
        return absl::InvalidArgumentError(
            "ONNX does not define it for these inputs and attributes");
    } catch (const std::exception& error) {
      return absl::InvalidArgumentError(error.what());
    }
    // Bodies from before the oldest opset mean the same in it.
    for (auto& opset : *body->mutable_opset_import()) {
      if (DomainOf(opset.domain()).empty() && opset.version() < kOldestOpset)
        opset.set_version(kOldestOpset);
    }
    for (const auto& [name, formal] : step.schema->attributes()) {
      if (formal.default_value.has_type()) values[name] = &formal.default_value;
    }
  }
  for (const auto& given : step.proto->attribute())
    values[given.name()] = &given;
  const size_t unbound_bytes = body->ByteSizeLong();
  onnx::internal::AttributeBinder(values).VisitFunction(body.get());
  if (body->ByteSizeLong() > unbound_bytes + kMaxBoundBytes) {
    return absl::ResourceExhaustedError(
        "its attributes add more than 16 MiB to the body of its function");
  }
  return body;
}

}  // namespace ferry::runtime
