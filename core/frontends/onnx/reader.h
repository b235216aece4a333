#ifndef FERRY_CORE_FRONTENDS_ONNX_READER_H_
#define FERRY_CORE_FRONTENDS_ONNX_READER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/ir/program.h"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace ferry {

// The main graph of an ONNX file, in the ONNX dialect, for people to look at. A
// value whose type the file does not give as a tensor of known rank has none.
absl::StatusOr<Program> ReadOnnxGraph(ModelFile& file);

// The same for a changed copy of the file's graph. `visit` sees each node once
// it is read.
using NodeVisitor = absl::FunctionRef<void(const onnx::NodeProto&, Node&)>;
absl::StatusOr<Program> ReadOnnxGraph(ModelFile& file,
                                      const onnx::GraphProto& graph,
                                      NodeVisitor visit);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_ONNX_READER_H_
