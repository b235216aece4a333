#ifndef FERRY_BACKENDS_ONNX_TARGETS_TENSORRT_ROWS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_TENSORRT_ROWS_H_

// The rows of the tensorrt target. Each list is in the file of its name.

#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend::tensorrt {

using Reads = Workaround::Reads;
using Stage = Workaround::Stage;

Rows BitwiseRows();
Rows IndexingRows();
Rows NetworkRows();
Rows PoolingRows();
Rows QuantizationRows();
Rows RefusalRows();
Rows SignalRows();
Rows TypeRows();

// The writer copies an output that has no node of its own, and Identity takes
// no u8. This pass makes those copies first, so that `narrow-integers` sees
// them.
absl::Status CopyByteOutputs(OnnxProgram& model);

}  // namespace ferry::onnx_backend::tensorrt

#endif  // FERRY_BACKENDS_ONNX_TARGETS_TENSORRT_ROWS_H_
