// The signatures of ONNX Runtime's own operators, which ONNX's library lacks.
#ifndef FERRY_RUNTIME_INTERPRETER_CONTRIB_SCHEMAS_H_
#define FERRY_RUNTIME_INTERPRETER_CONTRIB_SCHEMAS_H_

#include <string_view>

namespace onnx {
class OpSchema;
}  // namespace onnx

namespace ferry::runtime {

inline constexpr std::string_view kContribDomain = "com.microsoft";

// Null for an operator that this runtime lacks.
const onnx::OpSchema* FindContribSchema(std::string_view name);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_CONTRIB_SCHEMAS_H_
