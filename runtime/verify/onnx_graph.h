#ifndef FERRY_RUNTIME_VERIFY_ONNX_GRAPH_H_
#define FERRY_RUNTIME_VERIFY_ONNX_GRAPH_H_

// What verification needs to know of the structure of an ONNX file.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/io/onnx_file.h"

namespace onnx {
class NodeProto;
}  // namespace onnx

namespace ferry::verify {

// Visits the nodes of the graph and its subgraphs, each after those inside it.
void ForEachNode(const ModelFile& file,
                 const std::function<void(const onnx::NodeProto&)>& visit);

int64_t IntAttribute(const onnx::NodeProto& node, std::string_view name,
                     int64_t if_absent = 0);

// The nodes and stored tensors of the graph and its subgraphs, by the name of
// what they give.
struct Definitions {
  explicit Definitions(const ModelFile& file);

  // An initializer, or the tensor of a Constant. Null for any other value.
  const onnx::TensorProto* Stored(const std::string& name) const;

  std::map<std::string, const onnx::NodeProto*> nodes;
  std::map<std::string, const onnx::TensorProto*> initializers;
};

// For each output, whether it is computed from a value that was cast to
// `dtype`, or stored in it.
std::vector<bool> OutputsThrough(const ModelFile& file, DType dtype);

// The error for a file that no runtime can run, if it is one.
absl::Status CheckUndamaged(const ModelFile& file);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_ONNX_GRAPH_H_
