#include "ferry/runtime/interpreter/type_rules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "onnx/defs/schema.h"

namespace ferry::runtime {

TypeRules::TypeRules(const onnx::OpSchema& schema) {
  const auto& formals = schema.inputs();
  for (const auto& formal : formals) {
    Parameter& parameter = parameters_.emplace_back();
    parameter.name = formal.GetName();
    parameter.takes_nothing = formal.GetOption() == onnx::OpSchema::Optional;
    for (const onnx::DataType name : formal.GetTypes()) {
      // Such as "optional(seq(tensor(float)))".
      std::string_view type = *name;
      if (absl::ConsumePrefix(&type, "optional("))
        parameter.takes_nothing = true;
      if (type.starts_with("seq(")) parameter.takes_sequence = true;
      onnx::TensorProto::DataType dtype = {};
      if (absl::ConsumePrefix(&type, "tensor(") &&
          onnx::TensorProto::DataType_Parse(
              absl::AsciiStrToUpper(type.substr(0, type.find(')'))), &dtype)) {
        parameter.dtypes |= uint32_t{1}
                            << static_cast<int>(DTypeFromOnnx(dtype));
      }
    }
    if (!formal.GetIsHomogeneous()) continue;
    parameter.same_as =
        std::ranges::find(formals, formal.GetTypeStr(),
                          &onnx::OpSchema::FormalParameter::GetTypeStr) -
        formals.begin();
  }
}

absl::Status TypeRules::Check(std::span<const Value* const> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& parameter =
        parameters_[std::min(i, parameters_.size() - 1)];
    const auto wrong = [&](const auto&... why) {
      return absl::InvalidArgumentError(
          absl::StrCat("input ", i, " (", parameter.name, ") ", why...));
    };
    const auto* tensor = std::get_if<Tensor>(inputs[i]);
    if (tensor == nullptr) {
      const bool is_sequence = std::holds_alternative<Sequence>(*inputs[i]);
      if (is_sequence ? parameter.takes_sequence : parameter.takes_nothing)
        continue;
      return wrong(is_sequence ? "cannot be a sequence" : "is missing");
    }
    if ((parameter.dtypes >> static_cast<int>(tensor->dtype) & 1) == 0)
      return wrong("cannot be a tensor of ", tensor->dtype);
    const auto* model = parameter.same_as < 0
                            ? nullptr
                            : std::get_if<Tensor>(inputs[parameter.same_as]);
    if (model != nullptr && model->dtype != tensor->dtype) {
      return wrong("is ", tensor->dtype, ", but must be ", model->dtype,
                   " as input ", parameter.same_as, " is");
    }
  }
  return absl::OkStatus();
}

}  // namespace ferry::runtime
