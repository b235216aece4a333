#ifndef FERRY_API_TEXT_FUNCTIONS_H_
#define FERRY_API_TEXT_FUNCTIONS_H_

// Operators that a user defines as ONNX functions.

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/ops/builder.h"

namespace ferry {

// Serialized FunctionProtos, by "DOMAIN::NAME".
using Functions = std::map<std::string, std::string>;

absl::StatusOr<Functions> ParseFunctions(std::string_view content);

// An error if they are recursive, or if one stands for too many nodes.
absl::Status CheckCalls(const Functions& functions);

// Appends a call of `function` in place of `node`. The first arguments are its
// inputs, and the others its attributes, in order or by name.
std::vector<Arg> CallFunction(const std::string& function,
                              ops::Builder& builder, const Node& node,
                              std::span<const Arg> args,
                              std::span<const NamedArg> keywords);

// The operators that the body of `function` uses, as "DOMAIN::NAME".
std::vector<std::string> OperatorsIn(const std::string& function);

}  // namespace ferry

#endif  // FERRY_API_TEXT_FUNCTIONS_H_
