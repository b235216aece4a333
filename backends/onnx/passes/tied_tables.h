#ifndef FERRY_BACKENDS_ONNX_PASSES_TIED_TABLES_H_
#define FERRY_BACKENDS_ONNX_PASSES_TIED_TABLES_H_

#include "absl/status/statusor.h"
#include "ferry/backends/onnx_program.h"

namespace ferry::onnx_backend {

// A tied table is an embedding whose transpose is also the weight of a product.
// Stores each one transposed, so that the product has a plain weight, as
// quantizers need. The lookups then read a Transpose, which runtimes compute
// when they load the file. Returns whether there was such a table.
absl::StatusOr<bool> TransposeTiedTables(OnnxProgram& model);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_TIED_TABLES_H_
