#ifndef FERRY_CORE_FRONTENDS_LOAD_H_
#define FERRY_CORE_FRONTENDS_LOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/frontends/load_options.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Reads a source model, whose format is found from its content. The weights
// stay in the file, which must not change while the program lives. A file that
// is no model is named for what it is.
absl::StatusOr<Program> LoadModel(const std::string& path,
                                  const LoadOptions& options = {});

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_LOAD_H_
