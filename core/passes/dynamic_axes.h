#ifndef FERRY_CORE_PASSES_DYNAMIC_AXES_H_
#define FERRY_CORE_PASSES_DYNAMIC_AXES_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// `text` with underscores for what the name of a size cannot hold.
std::string AsSizeName(std::string text);
// The name that Ferry gives an unnamed dynamic axis: "x_dim0".
std::string NameForAxis(std::string_view input, int64_t axis);

// Declares the size of one axis of an input.
struct DynamicAxis {
  // Reads INPUT:AXIS=SIZE, where SIZE is a name, a formula such as 2*n+1, or
  // `auto`.
  static absl::StatusOr<DynamicAxis> Parse(std::string_view text);

  std::string input;
  int64_t axis = 0;  // A negative one counts from the end.
  // Axes with one name have one size. A number says that the axis is static at
  // that size. If invalid, Ferry chooses a name.
  Expr size = Expr::Invalid();
  // For a size without a name: the axis is as dynamic as the model allows.
  bool automatic = false;
};

struct DeclaredShapes {
  // Reads NAME=MIN:MAX, where either bound may be left out.
  absl::Status ParseRange(std::string_view text);

  std::vector<DynamicAxis> axes;
  std::map<std::string, Range> ranges;  // Of named sizes.
};

// An axis that the capture has already fixed is an error (kFailedPrecondition).
absl::Status DeclareDynamic(const DeclaredShapes& shapes, Program& program);

// An error under kOff if there are such axes.
absl::Status CheckSizeOblivious(const Program& program, SizeOblivious policy);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_DYNAMIC_AXES_H_
