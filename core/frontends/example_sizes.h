#ifndef FERRY_CORE_FRONTENDS_EXAMPLE_SIZES_H_
#define FERRY_CORE_FRONTENDS_EXAMPLE_SIZES_H_

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Gives an example to each dynamic input size of `program` that has none: a
// small one that meets what the operators were found to need, in `needs`.
absl::Status ChooseExampleSizes(const ShapeEnv& needs, Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_EXAMPLE_SIZES_H_
