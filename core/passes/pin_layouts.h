#ifndef FERRY_CORE_PASSES_PIN_LAYOUTS_H_
#define FERRY_CORE_PASSES_PIN_LAYOUTS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/passes/size_cases.h"

namespace ferry {

// Layout(tensor, shape, strides, offset) in a source program tells how the
// tensor lay in memory when it was captured.
inline constexpr OpName kLayoutOp = "prim::Layout";

// Where a tensor's elements are in its storage. An empty `strides` for a tensor
// that has axes, or a negative offset, is not known.
struct MemoryLayout {
  Dims shape, strides;
  int64_t offset = 0;
};

// Adds a node of kLayoutOp for each tensor whose layout `recorded` has, and on
// which a result can depend.
void PinLayouts(
    Program& source,
    absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded);

// What such a node says about a tensor of this type. At other sizes than the
// recorded ones, only a tensor without gaps is known: its axes keep their
// order.
std::optional<Placement> RecordedPlacement(const Node& node, const Type& type);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_PIN_LAYOUTS_H_
