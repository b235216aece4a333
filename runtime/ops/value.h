// What flows between nodes.
#ifndef FERRY_RUNTIME_OPS_VALUE_H_
#define FERRY_RUNTIME_OPS_VALUE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ferry/core/tensor/tensor.h"

namespace ferry::runtime {

class Device;
struct Deferred;
struct PackedForm;

inline constexpr size_t kMaxTensorRank = 64;

struct Buffer {
  Bytes bytes;
  Device* device = nullptr;        // Null for host memory.
  std::shared_ptr<Buffer> upload;  // Of host memory, once a GPU has read it.
  bool is_stored = false;          // In the model.
  // If set, it takes the place of `bytes`; see deferred.h.
  std::shared_ptr<const Deferred> deferred;
  bool is_computed = false;  // Its bytes are no other buffer's.
  // Of a stored weight, once a product has read it; see packed_forms.h.
  std::vector<std::shared_ptr<PackedForm>> packed_forms;
  // Of a few numbers on a GPU, once the host has read them.
  std::optional<Bytes> download;
};

// A dense array that does not change once it is computed. A default-made one
// stands for an omitted input, or for the result of a step that failed.
struct Tensor {
  static Tensor FromHost(const HostTensor& tensor);

  bool present() const { return buffer != nullptr; }
  int rank() const { return static_cast<int>(shape.size()); }
  // Negative axes count from the end. An axis that does not exist has size 1.
  int64_t dim(int64_t axis) const;
  // The product of the sizes of axes [begin, end).
  int64_t Volume(int begin, int end) const;
  int64_t numel() const { return Volume(0, rank()); }
  Tensor Reshaped(Dims new_shape) const;
  Tensor Flat() const { return Reshaped({numel()}); }

  DType dtype = DType::kUnknown;
  Dims shape;
  std::shared_ptr<Buffer> buffer;
};

using Sequence = std::vector<Tensor>;
// The first alternative is an empty optional, or an omitted value.
using Value = std::variant<std::monostate, Tensor, Sequence>;
using Values = std::vector<Value>;

// Edits of shapes. They tolerate any axis, so that they may follow a failure.
Dims Replaced(Dims shape, int64_t axis, int64_t size);
Dims Inserted(Dims shape, int64_t axis, int64_t size);
Dims Erased(Dims shape, int64_t axis);
Dims Part(const Dims& shape, int64_t begin, int64_t end = INT64_MAX);
Dims Joined(Dims shape, const Dims& more);

// These give -1, which no shape accepts, for an overflow or a negative operand.
int64_t CheckedSum(int64_t a, int64_t b);
int64_t CheckedProduct(int64_t a, int64_t b);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_VALUE_H_
