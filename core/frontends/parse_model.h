#ifndef FERRY_CORE_FRONTENDS_PARSE_MODEL_H_
#define FERRY_CORE_FRONTENDS_PARSE_MODEL_H_

#include <string>

#include "ferry/core/frontends/load.h"

namespace ferry {

// As `LoadModel`, for content that is already at hand.
absl::StatusOr<Program> ParseModel(const Bytes& content,
                                   const std::string& path,
                                   const LoadOptions& options = {});

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_PARSE_MODEL_H_
