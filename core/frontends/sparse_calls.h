#ifndef FERRY_CORE_FRONTENDS_SPARSE_CALLS_H_
#define FERRY_CORE_FRONTENDS_SPARSE_CALLS_H_

// The graph has no sparse types. While a frontend reads, a sparse tensor is the
// result of a node `sparse::tensor`, whose arguments are its indices, values
// and size. A call that takes one becomes calls on those parts.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// How a frontend adds to its graph.
class SparseEmitter {
 public:
  virtual ~SparseEmitter() = default;

  // Gives the result, or a list if `count` is more than 1.
  virtual Arg Emit(std::string_view op, std::vector<Arg> args,
                   std::vector<NamedArg> keywords, size_t count) = 0;
  // Of a dense tensor. Nothing if it is not known.
  virtual std::optional<int> RankOf(const Arg& tensor) = 0;
  virtual void Refuse(std::string_view problem) = 0;
};

bool IsSparse(const Arg& arg);
// Of a sparse tensor: "coo", "csr" or "csc"; and the list of its sizes.
std::string_view SparseLayoutOf(const Arg& sparse);
const Arg& SparseSizesOf(const Arg& sparse);

// Whether the operator makes a sparse tensor from dense ones.
bool MakesSparse(std::string_view op);

// For an operator that makes or takes a sparse tensor. A keyword `layout` is
// one of the names above, or None for a dense result.
Arg CallOnSparse(SparseEmitter& emitter, std::string_view op,
                 std::span<const Arg> args, std::span<const NamedArg> keywords);

// Comes last. Fails if control flow or an output takes a sparse tensor.
absl::Status RemoveSparseTensors(Block& graph);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_SPARSE_CALLS_H_
