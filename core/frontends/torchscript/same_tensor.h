#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAME_TENSOR_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAME_TENSOR_H_

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// `a is b` as a flag, which the branches and loops that chose one of the two
// pass along beside it. None if something else decides, or if they chose both.
Arg IsSameTensor(Machine& machine, Value* a, Value* b);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAME_TENSOR_H_
