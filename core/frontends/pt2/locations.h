#ifndef FERRY_CORE_FRONTENDS_PT2_LOCATIONS_H_
#define FERRY_CORE_FRONTENDS_PT2_LOCATIONS_H_

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/io/json.h"
#include "ferry/core/ir/graph.h"

namespace ferry::pt2 {

// The innermost frame of a Python traceback that is outside PyTorch, which is
// the one that the author can change.
Location FromStackTrace(std::string_view trace);

// Finds the author's line and the module path in the metadata of nodes.
class Locations {
 public:
  // Null if the metadata has neither.
  LocationPtr Of(const Json& metadata);

 private:
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>,
                      LocationPtr>
      known_;
};

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_LOCATIONS_H_
