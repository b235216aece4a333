#ifndef FERRY_CORE_MODELS_SENTENCE_MODULES_H_
#define FERRY_CORE_MODELS_SENTENCE_MODULES_H_

// The modules that sentence-transformers puts after a model.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/io/torch_save.h"
#include "ferry/core/models/architecture.h"

namespace ferry::models {

// The subfolders that the modules.json of a checkpoint names, if it has one.
absl::StatusOr<std::vector<std::string>> SentenceModuleFolders(
    const std::string& folder);

// The head that gives `sentence_embedding`, if the checkpoint pools its tokens.
// The modules' own weights are added to `tensors`.
absl::StatusOr<std::optional<HeadSpec>> ReadSentenceHead(
    const std::string& folder, TensorsByName& tensors,
    std::vector<std::string>& warnings);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_SENTENCE_MODULES_H_
