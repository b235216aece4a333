#ifndef FERRY_CORE_PASSES_FUNCTIONALIZE_H_
#define FERRY_CORE_PASSES_FUNCTIONALIZE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// On a primitive that gives a view or a copy: the sizes at which it is a view.
// Elaboration adds it where that matters and is known.
inline constexpr std::string_view kIsViewAttribute = "is_view";

// Removes the writes from an elaborated program: whatever reads a tensor, or
// any view of it, gets the value that it has at that point. Returns the names
// of the inputs and weights whose change is lost: that of any
// but an input which the program returns.
//
// Where the sizes decide whether a reshape is a view or a copy, the graph
// chooses when it runs. Fails where a result would depend on whether two
// tensors share memory and that cannot be known, where the elements written to
// may overlap, and where a region writes to a tensor from outside.
absl::StatusOr<std::vector<std::string>> Functionalize(Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_FUNCTIONALIZE_H_
