#ifndef FERRY_CORE_IR_PARSER_H_
#define FERRY_CORE_IR_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Reads what `Print` writes. For programs written by hand, the header and the
// types of node outputs are optional, and `f32[batch=4, 6]` declares a size
// along with its example.
absl::StatusOr<Program> ParseProgram(std::string_view text);

// Whether the content starts as the text form does.
bool LooksLikeProgram(std::string_view content);

}  // namespace ferry

#endif  // FERRY_CORE_IR_PARSER_H_
