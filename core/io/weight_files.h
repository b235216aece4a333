#ifndef FERRY_CORE_IO_WEIGHT_FILES_H_
#define FERRY_CORE_IO_WEIGHT_FILES_H_

// The files in which Hugging Face's libraries keep a model's weights.

#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/io/torch_save.h"

namespace ferry {

// Maps a file of a downloaded folder. A link that leads nowhere, a Git LFS
// pointer and a web page are errors.
absl::StatusOr<Bytes> MapDownloadedFile(const std::string& path);

// Whether there is anything at `path`, even a link that leads nowhere.
bool IsPresent(const std::string& path);

// Reads a .safetensors file, a state dict from torch.save, the .index.json of
// shards of either, or a folder that has one of these under its usual name. The
// tensors stay mapped.
absl::StatusOr<TensorsByName> ReadWeightFiles(const std::string& path);

}  // namespace ferry

#endif  // FERRY_CORE_IO_WEIGHT_FILES_H_
