#ifndef FERRY_API_PRECISION_H_
#define FERRY_API_PRECISION_H_

// What a precision does to a source, and what the user should know of it.

#include <string>
#include <vector>

#include "ferry/api/export.h"
#include "ferry/core/ir/program.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

inline bool IsQuantized(Precision precision) {
  return precision == Precision::kInt8 || precision == Precision::kInt4;
}
// As `--precision` takes it; empty for `kAsSource`.
std::string_view NameOf(Precision precision);

// For `Precision::kFp32`: converts the source, and the outputs that are
// expected of it. Gives the warnings.
std::vector<std::string> ApplyFp32(Program& source, VerifyOptions& options);

// Converts the source in the same way if the export at `path` was made so.
// Since that loosens the check of an f64 model, `options.precision` must allow
// it.
void FollowFp32Export(const std::string& path, Program& source,
                      VerifyOptions& options);

// Empty unless an input or an output is bfloat16.
std::string BFloat16Warning(const Program& exported);

}  // namespace ferry

#endif  // FERRY_API_PRECISION_H_
