#ifndef FERRY_CORE_PASSES_DYNAMIC_AXES_H_
#define FERRY_CORE_PASSES_DYNAMIC_AXES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Declares that an axis of an input is dynamic, and names its size. Axes with
// one name have one size.
struct DynamicAxis {
  // Reads INPUT:AXIS=NAME.
  static absl::StatusOr<DynamicAxis> Parse(std::string_view text);

  std::string input;
  int64_t axis = 0;  // A negative one counts from the end.
  std::string name;
};

// An axis that the capture has already fixed is an error (kFailedPrecondition).
absl::Status DeclareDynamic(std::span<const DynamicAxis> axes,
                            Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_DYNAMIC_AXES_H_
