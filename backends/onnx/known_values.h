#ifndef FERRY_BACKENDS_ONNX_KNOWN_VALUES_H_
#define FERRY_BACKENDS_ONNX_KNOWN_VALUES_H_

#include <cstddef>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"

namespace ferry::onnx_backend {

// The values in a graph of primitives that constants alone decide.
class KnownValues {
 public:
  struct Computed {
    HostTensor tensor;
    std::string name;  // Of the largest constant that it comes from.
  };

  // Takes each node, in the order of execution. It must outlive this.
  void Add(const Node& node);
  bool Has(const Node* node) const { return order_.contains(node); }
  bool Has(const Value* value) const {
    return value != nullptr && Has(value->producer);
  }

  // A view of a weight stays one, and any other large result is spilled.
  absl::StatusOr<Computed> Compute(const Value* known) const;

 private:
  absl::flat_hash_map<const Node*, size_t> order_;
};

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_KNOWN_VALUES_H_
