#ifndef FERRY_API_FOLDERS_GENAI_CONFIG_H_
#define FERRY_API_FOLDERS_GENAI_CONFIG_H_

#include "absl/status/statusor.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/models/checkpoint.h"
#include "ferry/core/models/config.h"
#include "nlohmann/json_fwd.hpp"

namespace ferry::folders {

// What onnxruntime-genai needs to know of a model. Null unless that is a
// decoder whose caches all have one shape, as the library requires.
absl::StatusOr<nlohmann::json> GenAiConfig(const models::Checkpoint& checkpoint,
                                           const models::Config& config,
                                           const ModelFile& model);

}  // namespace ferry::folders

#endif  // FERRY_API_FOLDERS_GENAI_CONFIG_H_
