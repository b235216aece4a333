#ifndef FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_ROWS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_ROWS_H_

// The rows of the openvino target. Each list is in the file of its name.

#include <string_view>

#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend::openvino {

using Reads = Workaround::Reads;
using Stage = Workaround::Stage;

inline constexpr char kIn2026[] = "OpenVINO 2026.5.1";

Rows ArithmeticRows();
Rows AssertRows();
Rows FusionRows();
Rows IndexingRows();
Rows NetworkRows();
Rows QuantizationRows();
Rows SignalRows();
Rows SpecialValueRows();
Rows TypeRows();

// Takes the zeros that end a grouped product from the rows that they stand for.
absl::Status EndGroupsWithoutExpand(OnnxProgram& model);

// Whether the node is the one that fails for a run-time assert.
bool IsAssert(const Node& node);

// A copy of `x` that OpenVINO neither removes nor fuses across.
Value* Copied(Emitter& e, Value* x);

// Another target's row of this name, for a defect that OpenVINO shares.
Workaround SharedRow(std::string_view name, std::string_view reason,
                     const Target& owner = PortableTarget());

}  // namespace ferry::onnx_backend::openvino

#endif  // FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_ROWS_H_
