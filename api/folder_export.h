#ifndef FERRY_API_FOLDER_EXPORT_H_
#define FERRY_API_FOLDER_EXPORT_H_

// From a checkpoint to a folder. `ExportCheckpoint` is the public form.

#include <functional>
#include <string>

#include "ferry/api/export.h"
#include "ferry/core/models/checkpoint.h"

namespace ferry {

// The error that a folder's export gives for its options and its path.
absl::Status CheckFolderOptions(const std::string& checkpoint,
                                const std::string& folder,
                                const ExportOptions& options);

// Told of each graph that has passed, before the folder is published.
using GraphObserver = std::function<void(
    const std::string& path, const Exported&, const Exported::Saved&)>;

absl::Status ExportFolder(models::Checkpoint checkpoint,
                          const std::string& folder,
                          const ExportOptions& options,
                          const GraphObserver& observer = nullptr);

// The same around ONNX files that are ready in the folder `graphs`, so for a
// checkpoint of any architecture. They are not verified.
absl::Status AssembleFolder(const std::string& checkpoint,
                            const std::string& graphs,
                            const std::string& folder);

// Gives `run` the report of each graph in turn: `whole`, which may be null, for
// the last, and one of its `parts` for each other. It stops at a failure, which
// `whole` then describes.
absl::Status ForEachGraph(
    models::Checkpoint& checkpoint, Report* whole,
    const std::function<absl::Status(models::Graph&, Report*)>& run);

}  // namespace ferry

#endif  // FERRY_API_FOLDER_EXPORT_H_
