#ifndef FERRY_API_FOLDERS_LOADER_FILES_H_
#define FERRY_API_FOLDERS_LOADER_FILES_H_

// The files that loaders read besides the graphs.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/api/folders/output_folder.h"
#include "ferry/core/models/checkpoint.h"

namespace ferry::folders {

// What transformers.js expects after a graph's name, for its external data.
inline constexpr char kDataSuffix[] = "_data";

// Copies those of the tokenizer, the processor, generation and
// sentence-transformers.
absl::Status CopyLoaderFiles(const std::string& checkpoint,
                             const OutputFolder& output);

// Writes config.json and, for a decoder, genai_config.json. The graphs with
// these names are staged already.
absl::Status WriteConfigs(const models::Checkpoint& checkpoint,
                          const std::vector<std::string>& graphs,
                          const OutputFolder& output);

}  // namespace ferry::folders

#endif  // FERRY_API_FOLDERS_LOADER_FILES_H_
