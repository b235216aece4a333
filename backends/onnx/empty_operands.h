#ifndef FERRY_BACKENDS_ONNX_EMPTY_OPERANDS_H_
#define FERRY_BACKENDS_ONNX_EMPTY_OPERANDS_H_

#include <vector>

#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Some of ONNX Runtime's kernels fail, crash or give a wrong result if an
// operand has no elements. This rewrites the nodes for which that is cheap to
// avoid. For the others, it returns conditions on the inputs' sizes that the
// export must declare. It comes just before `MaterializeSizes`.
std::vector<Condition> HandleEmptyOperands(Program& program, int opset);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_EMPTY_OPERANDS_H_
