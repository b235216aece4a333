#ifndef FERRY_RUNTIME_VERIFY_CUT_OUT_H_
#define FERRY_RUNTIME_VERIFY_CUT_OUT_H_

#include <string>

#include "absl/status/status.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/verify/locate.h"
#include "ferry/runtime/verify/recording.h"

namespace ferry::verify {

// Writes the nodes at fault in the layout of ONNX's node tests: model.onnx, and
// in test_data_set_0 their inputs and the output that the source gives.
absl::Status CutOut(ModelFile& file, const Recording& recording,
                    const Fault& fault, const std::string& folder);

// Writes a model made from parts of `file`, with their weights inside it.
absl::Status WriteSelfContained(ModelFile& file, onnx::ModelProto& model,
                                const std::string& path);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_CUT_OUT_H_
