// What ONNX's library knows about operators. Its exceptions stop here.
#ifndef FERRY_RUNTIME_INTERPRETER_SCHEMAS_H_
#define FERRY_RUNTIME_INTERPRETER_SCHEMAS_H_

#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ferry/runtime/interpreter/plan.h"

namespace ferry::runtime {

// Versions by domain, the default one being "".
using Opsets = std::map<std::string, int64_t>;

inline std::string DomainOf(const std::string& spelled) {
  return spelled == "ai.onnx" ? "" : spelled;
}

// Sets the schema and opset of a step, and checks its proto against them.
absl::Status FindSchema(const Opsets& opsets, Step& step);

// The body of a function step, with the node's attributes filled in. `local` is
// null for a standard function.
absl::StatusOr<std::shared_ptr<const onnx::FunctionProto>> BindFunction(
    const Step& step, const onnx::FunctionProto* local,
    std::span<const Value* const> inputs);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_SCHEMAS_H_
