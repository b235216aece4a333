#ifndef FERRY_CORE_FRONTENDS_ONNX_TYPED_GRAPH_H_
#define FERRY_CORE_FRONTENDS_ONNX_TYPED_GRAPH_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// An ONNX file in the form that Ferry's own graphs have, so that patterns can
// be matched against it. Its functions are inlined, its Constant nodes are
// constants, default attributes are filled in, and `axis` is not negative.
//
// A value has the type that the file records or that ONNX infers. If its rank
// is not known, it has one size, which is invalid. `program.sizes` knows what
// the file declares.
struct TypedGraph {
  Program program;
  int opset = 0;
  // The name of each node, or else that of its first output.
  absl::flat_hash_map<const Node*, std::string> names;
  // The nodes of ONNX's domains that fit no definition of their operator, each
  // with the name of that. Their `op` is marked, so that no pattern matches it.
  absl::flat_hash_map<const Node*, std::string> undefined;
};

absl::StatusOr<TypedGraph> ReadTypedGraph(ModelFile& file);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_ONNX_TYPED_GRAPH_H_
