#ifndef FERRY_BACKENDS_ONNX_TARGETS_PORTABLE_ROWS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_PORTABLE_ROWS_H_

// The rows of the portable target. Each list is in the file of its name.

#include <vector>

#include "ferry/backends/onnx/targets/target.h"

namespace ferry::onnx_backend {

// The versions of ONNX Runtime that show a defect, of the two that were tried.
inline constexpr char kInBoth[] = "ONNX Runtime 1.24.2 and 1.26.0";
inline constexpr char kIn124[] = "ONNX Runtime 1.24.2";
inline constexpr char kIn126[] = "ONNX Runtime 1.26.0";

using Rows = std::vector<Workaround>;
Rows ArithmeticRows();
Rows DoubleRows();
Rows EmptyOperandRows();
Rows KernelTypeRows();
Rows LayerRows();
Rows QuantizationRows();
Rows QuantizedActivationRows();
Rows WindowRows();

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_PORTABLE_ROWS_H_
