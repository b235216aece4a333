#ifndef FERRY_CORE_IR_DECLARED_SIZES_H_
#define FERRY_CORE_IR_DECLARED_SIZES_H_

#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/program.h"

// The conditions under which a program is the model, in Python's syntax.
namespace ferry {

// The entry of an ONNX file's metadata that holds them, joined by semicolons.
inline constexpr std::string_view kDeclaredSizesKey = "ferry.sizes";

// The entry that says "fp16" if the export computes partly in that type, and
// "fp32" if its source was converted to that type.
inline constexpr std::string_view kPrecisionKey = "ferry.precision";

// The range of each dynamic input size that has one, then what else was assumed
// about those sizes, then the open guards.
std::vector<std::string> DeclaredSizes(const Program& program);

// The guards of the capture that nothing else implies. Those that only rule out
// sizes 0 and 1 are left out, since PyTorch adds them wherever it broadcasts.
// But `n >= 2` stays: only a comparison in the model gives that form.
std::vector<std::string> OpenGuards(const Program& program);

// For a size that the user declares to reach 1: turns the guard `size >= 2`, if
// there is one, into an assumption.
void AdmitSizeOne(const Expr& size, Program& program);

// The same conditions, with `a == b` in place of each pair `a >= b`, `b >= a`.
std::vector<Condition> WithEqualities(const std::vector<Condition>& conditions);

}  // namespace ferry

#endif  // FERRY_CORE_IR_DECLARED_SIZES_H_
