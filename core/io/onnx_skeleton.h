#ifndef FERRY_CORE_IO_ONNX_SKELETON_H_
#define FERRY_CORE_IO_ONNX_SKELETON_H_

#include <optional>
#include <string>
#include <string_view>

namespace ferry {

// Copies a serialized ModelProto, replacing the raw data of each large tensor
// by an external-data reference to where it lies in `model`, whose file is
// named `location`. Protobuf would copy every weight, and stops at 2 GiB.
// Nothing if the message is malformed.
std::optional<std::string> ModelSkeleton(std::string_view model,
                                         const std::string& location);

}  // namespace ferry

#endif  // FERRY_CORE_IO_ONNX_SKELETON_H_
