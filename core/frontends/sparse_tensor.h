#ifndef FERRY_CORE_FRONTENDS_SPARSE_TENSOR_H_
#define FERRY_CORE_FRONTENDS_SPARSE_TENSOR_H_

// What the rules of sparse_calls.cc are written with.

#include <functional>
#include <initializer_list>
#include <string_view>

#include "ferry/core/frontends/sparse_calls.h"

namespace ferry {

// The arguments of a node `sparse::tensor`. Every layout has coordinates.
struct SparseTensor {
  static SparseTensor Of(const Arg& sparse);
  int64_t rank() const { return std::ssize(size.items()); }

  Arg indices, values, size;
  std::string_view layout = "coo";
  // Of the entries: "coalesced" if they are sorted and distinct, "given" if
  // they are as PyTorch has them, and otherwise "unknown".
  std::string_view order = "given";
  Arg compressed;  // A list of the two index tensors of CSR or CSC, if given.
};

// One call of an operator. After a refusal, results are None.
class SparseCall {
 public:
  SparseCall(SparseEmitter& emitter, std::string_view op,
             std::span<const Arg> args, std::span<const NamedArg> keywords)
      : emitter_(emitter), op_(op), args_(args), keywords_(keywords) {}

  // Without namespace and overload.
  std::string_view name() const;
  // By position or by name, which may have alternatives: "mat2|other".
  const Arg& arg(size_t index, std::string_view names) const;
  const Arg& keyword(std::string_view name) const {
    return arg(SIZE_MAX, name);
  }
  const Arg& self() const { return arg(0, "self|input|sparse|a"); }

  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords = {}) const;
  // For an operator that gives indices and values.
  SparseTensor EmitEntries(std::string_view op, std::vector<Arg> args,
                           SparseTensor like) const;
  // Calls an operator whose first arguments are the parts of `x`.
  Arg On(const SparseTensor& x, std::string_view op,
         std::initializer_list<Arg> rest = {}) const;
  // This call, with `change(x)` for each sparse operand x.
  Arg Again(const std::function<Arg(const Arg&)>& change) const;
  // The list of the sizes of a dense tensor.
  Arg SizesOf(const Arg& dense) const;
  std::optional<int> RankOf(const Arg& dense) const;

  Arg Make(const SparseTensor& x) const;
  // A compressed tensor already counts as that.
  SparseTensor Coalesced(const SparseTensor& x) const;
  // With only these axes, in this order.
  SparseTensor WithAxes(const SparseTensor& x, const Dims& axes) const;

  // `form` completes "aten::op ... is not supported".
  Arg Refuse(std::string_view form = "of a sparse tensor") const;

 private:
  SparseEmitter& emitter_;
  std::string_view op_;
  std::span<const Arg> args_;
  std::span<const NamedArg> keywords_;
};

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_SPARSE_TENSOR_H_
