#ifndef FERRY_BACKENDS_ONNX_WRITER_PUBLISH_H_
#define FERRY_BACKENDS_ONNX_WRITER_PUBLISH_H_

#include <string>

#include "absl/status/status.h"

namespace ferry {

// Moves a model that Ferry wrote, and its FROM.data if there is one, to `path`
// with the guarantees of StagedModel::Publish. Both must be on one file system,
// and have one name if there is data.
absl::Status PublishWrittenModel(const std::string& from,
                                 const std::string& path);

}  // namespace ferry

#endif  // FERRY_BACKENDS_ONNX_WRITER_PUBLISH_H_
