#ifndef FERRY_BACKENDS_ONNX_WRITER_WEIGHT_STREAM_H_
#define FERRY_BACKENDS_ONNX_WRITER_WEIGHT_STREAM_H_

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "ferry/backends/onnx/writer/model_proto.h"

namespace ferry::onnx_backend {

// The size of the weight in the file.
int64_t StoredSize(const Weight& weight);

// Hands the weight's bytes to `write(offset, piece)`, in order, after
// scaling and converting them as it asks. A number that f16 cannot hold is an
// error.
absl::Status StreamWeight(
    const Weight& weight,
    const std::function<void(int64_t, std::string_view)>& write);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_WRITER_WEIGHT_STREAM_H_
