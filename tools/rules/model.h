#ifndef FERRY_TOOLS_RULES_MODEL_H_
#define FERRY_TOOLS_RULES_MODEL_H_

#include <string>

#include "ferry/ferry.h"  // IWYU pragma: export

namespace ferry {

// The `library` of an `onnx_export` defines this, usually by calling `Trace`.
// `params` is the path of the rule's `params` file, or empty.
absl::StatusOr<Program> DefineModel(const std::string& params);

}  // namespace ferry

#endif  // FERRY_TOOLS_RULES_MODEL_H_
