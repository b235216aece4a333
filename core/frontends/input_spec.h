#ifndef FERRY_CORE_FRONTENDS_INPUT_SPEC_H_
#define FERRY_CORE_FRONTENDS_INPUT_SPEC_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/dtype.h"

namespace ferry {

// The type and shape that a user gives to one input of a model.
struct InputSpec {
  struct Size {
    bool operator==(const Size&) const = default;

    bool dynamic = false;
    // Of a dynamic size. Without one, it is as dynamic as the model allows.
    std::string name;
    // The static size, or the example of a dynamic one.
    std::optional<int64_t> value;
  };

  // Reads `data=f32[batch=2, 3, ?, ?]`. The name and the type may be left out,
  // the brackets may be round, and None or -1 may stand for `?`.
  static absl::StatusOr<InputSpec> Parse(std::string_view text);

  bool operator==(const InputSpec&) const = default;

  std::string name;  // Empty for the next input in order.
  DType dtype = DType::kUnknown;
  std::vector<Size> sizes;
};

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_INPUT_SPEC_H_
