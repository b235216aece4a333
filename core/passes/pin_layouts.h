#ifndef FERRY_CORE_PASSES_PIN_LAYOUTS_H_
#define FERRY_CORE_PASSES_PIN_LAYOUTS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Where a tensor's elements are in its storage. An empty `strides` for a tensor
// that has axes means that they are not known.
struct MemoryLayout {
  Dims shape, strides;
  int64_t offset = 0;
};

// Gives inputs and computed tensors of a source program the layout that
// `recorded` has for them, wherever a result can depend on it: under
// `as_strided`, and under a write to a tensor that `reshape` or `contiguous`
// may or may not have copied. A layout with gaps or overlaps is marked as
// unknown, so that whatever depends on it is refused.
void PinLayouts(
    Program& source,
    absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_PIN_LAYOUTS_H_
