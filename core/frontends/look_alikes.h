#ifndef FERRY_CORE_FRONTENDS_LOOK_ALIKES_H_
#define FERRY_CORE_FRONTENDS_LOOK_ALIKES_H_

#include <string>

#include "absl/status/status.h"
#include "ferry/core/io/zip.h"

// Says what a file is, when it is no model, and how to get the right one.
namespace ferry {

absl::Status ExplainArchive(ZipArchive& archive);
absl::Status ExplainFile(const Bytes& file);

// The error for a file of a Hugging Face checkpoint, or else `status` itself.
absl::Status PointToCheckpoint(const absl::Status& status,
                               const std::string& path);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_LOOK_ALIKES_H_
