#ifndef FERRY_CORE_TRACE_TENSOR_H_
#define FERRY_CORE_TRACE_TENSOR_H_

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/tensor/tensor.h"
#include "ferry/core/trace/index.h"
#include "ferry/core/trace/operand.h"
#include "ferry/core/trace/sym_int.h"

namespace ferry {

using Tensors = std::vector<Tensor>;

// The axes of a reduction: `1`, or `{2, 3}`.
struct Along {
  // NOLINTBEGIN(google-explicit-constructor)
  Along() = default;
  Along(int64_t dim) : dims({dim}) {}
  Along(std::initializer_list<int64_t> dims) : dims(dims) {}
  // NOLINTEND(google-explicit-constructor)

  Operand OrNone() const { return dims.empty() ? Operand() : Operand(dims); }

  Dims dims;
};

// A tensor of a model written in C++. Operations run at once, with the names,
// promotion and aliasing of PyTorch's; inside `Trace` they are recorded too.
// Copies of a Tensor are one tensor.
//
// Nothing throws. A failed operation gives a tensor whose `status` has the
// cause and the caller's line, and so does every operation on that tensor.
class Tensor {
 public:
  // An undefined tensor, which operators take as None.
  Tensor() = default;
  // Shares the memory of `data`.
  explicit Tensor(HostTensor data);
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  bool defined() const { return traced_ != nullptr; }
  absl::Status status() const;
  DType dtype() const;
  int64_t dim() const;
  SymInt size(int64_t dim, Here here = {}) const;
  SymInts sizes(Here here = {}) const;
  SymInt numel(Here here = {}) const;

  // The one element of an integer tensor, as a size that stays dynamic.
  SymInt as_size(Here here = {}) const;

  // These three take values out of the graph. Under capture, dynamo refuses
  // that, and legacy assumes that they are always the example's.
  HostTensor data(Here here = {}) const;
  double item(Here here = {}) const;
  explicit operator bool() const;

  // x[0], x[mask], x[{Slice(), -1, kNewAxis}].
  Tensor operator[](const Index& index) const;
  Tensor operator[](std::initializer_list<Index> indices) const;

  // Assigning to what an index or a view gives writes the elements: x[0] = y.
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const At<Tensor>& values) &&;
  void operator=(const At<Number>& value) &&;
  // NOLINTEND(misc-unconventional-assign-operator)
  void operator+=(const At<Operand>& other) const&;
  void operator+=(const At<Operand>& other) &&;
  void operator-=(const At<Operand>& other) const&;
  void operator-=(const At<Operand>& other) &&;
  void operator*=(const At<Operand>& other) const&;
  void operator*=(const At<Operand>& other) &&;
  void operator/=(const At<Operand>& other) const&;
  void operator/=(const At<Operand>& other) &&;

  // Any ATen operator, with this tensor as its first argument. `calls` is for
  // one with several results.
  Tensor call(std::string_view op, std::initializer_list<Operand> rest = {},
              Here here = {}) const;
  Tensors calls(std::string_view op, std::initializer_list<Operand> rest = {},
                Here here = {}) const;

  // Elementwise.
  Tensor abs(Here h = {}) const { return call("abs", {}, h); }
  Tensor ceil(Here h = {}) const { return call("ceil", {}, h); }
  Tensor cos(Here h = {}) const { return call("cos", {}, h); }
  Tensor erf(Here h = {}) const { return call("erf", {}, h); }
  Tensor exp(Here h = {}) const { return call("exp", {}, h); }
  Tensor floor(Here h = {}) const { return call("floor", {}, h); }
  Tensor isinf(Here h = {}) const { return call("isinf", {}, h); }
  Tensor isnan(Here h = {}) const { return call("isnan", {}, h); }
  Tensor log(Here h = {}) const { return call("log", {}, h); }
  Tensor log1p(Here h = {}) const { return call("log1p", {}, h); }
  Tensor logical_not(Here h = {}) const { return call("logical_not", {}, h); }
  Tensor neg(Here h = {}) const { return call("neg", {}, h); }
  Tensor reciprocal(Here h = {}) const { return call("reciprocal", {}, h); }
  Tensor relu(Here h = {}) const { return call("relu", {}, h); }
  Tensor round(Here h = {}) const { return call("round", {}, h); }
  Tensor rsqrt(Here h = {}) const { return call("rsqrt", {}, h); }
  Tensor sigmoid(Here h = {}) const { return call("sigmoid", {}, h); }
  Tensor sign(Here h = {}) const { return call("sign", {}, h); }
  Tensor sin(Here h = {}) const { return call("sin", {}, h); }
  Tensor sqrt(Here h = {}) const { return call("sqrt", {}, h); }
  Tensor square(Here h = {}) const { return call("square", {}, h); }
  Tensor tanh(Here h = {}) const { return call("tanh", {}, h); }
  Tensor eq(const Operand& other, Here h = {}) const {
    return call("eq", {other}, h);
  }
  Tensor ne(const Operand& other, Here h = {}) const {
    return call("ne", {other}, h);
  }
  Tensor pow(const Operand& other, Here h = {}) const {
    return call("pow", {other}, h);
  }
  Tensor floor_divide(const Operand& other, Here h = {}) const {
    return call("floor_divide", {other}, h);
  }
  Tensor clamp(const Operand& min, const Operand& max = {}, Here h = {}) const {
    return call("clamp", {min, max}, h);
  }
  Tensor masked_fill(const Tensor& mask, const Operand& value,
                     Here h = {}) const {
    return call("masked_fill", {mask, value}, h);
  }

  // Types and copies.
  Tensor to(DType dtype, Here h = {}) const { return call("to", {dtype}, h); }
  Tensor type_as(const Tensor& other, Here h = {}) const {
    return call("type_as", {other}, h);
  }
  Tensor clone(Here h = {}) const { return call("clone", {}, h); }
  Tensor contiguous(Here h = {}) const { return call("contiguous", {}, h); }

  // Views, which share memory with this tensor.
  Tensor view(const SymInts& sizes, Here h = {}) const {
    return call("view", {sizes}, h);
  }
  Tensor reshape(const SymInts& sizes, Here h = {}) const {
    return call("reshape", {sizes}, h);
  }
  Tensor expand(const SymInts& sizes, Here h = {}) const {
    return call("expand", {sizes}, h);
  }
  Tensor view_as(const Tensor& other, Here h = {}) const {
    return call("view_as", {other}, h);
  }
  Tensor expand_as(const Tensor& other, Here h = {}) const {
    return call("expand_as", {other}, h);
  }
  Tensor flatten(int64_t first = 0, int64_t last = -1, Here h = {}) const {
    return call("flatten", {first, last}, h);
  }
  Tensor unflatten(int64_t dim, const SymInts& sizes, Here h = {}) const {
    return call("unflatten", {dim, sizes}, h);
  }
  Tensor squeeze(int64_t dim, Here h = {}) const {
    return call("squeeze", {dim}, h);
  }
  Tensor unsqueeze(int64_t dim, Here h = {}) const {
    return call("unsqueeze", {dim}, h);
  }
  Tensor permute(const Dims& order, Here h = {}) const {
    return call("permute", {order}, h);
  }
  Tensor transpose(int64_t a, int64_t b, Here h = {}) const {
    return call("transpose", {a, b}, h);
  }
  Tensor t(Here h = {}) const { return call("t", {}, h); }
  Tensor select(int64_t dim, const SymInt& index, Here h = {}) const {
    return call("select", {dim, index}, h);
  }
  Tensor narrow(int64_t dim, const SymInt& start, const SymInt& length,
                Here h = {}) const {
    return call("narrow", {dim, start, length}, h);
  }
  Tensors chunk(int64_t count, int64_t dim = 0, Here h = {}) const {
    return calls("chunk", {count, dim}, h);
  }
  Tensors split(const SymInts& sizes, int64_t dim = 0, Here h = {}) const {
    return calls("split", {sizes, dim}, h);
  }
  Tensors unbind(int64_t dim = 0, Here h = {}) const {
    return calls("unbind", {dim}, h);
  }

  // Reductions. No `dims` means all of them.
  Tensor sum(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("sum", {dims.OrNone(), keepdim}, h);
  }
  Tensor mean(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("mean", {dims.OrNone(), keepdim}, h);
  }
  Tensor amax(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("amax", {dims.dims, keepdim}, h);
  }
  Tensor amin(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("amin", {dims.dims, keepdim}, h);
  }
  Tensor any(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("any", {dims.OrNone(), keepdim}, h);
  }
  Tensor all(const Along& dims = {}, bool keepdim = false, Here h = {}) const {
    return call("all", {dims.OrNone(), keepdim}, h);
  }
  Tensor argmax(int64_t dim, bool keepdim = false, Here h = {}) const {
    return call("argmax", {dim, keepdim}, h);
  }
  Tensor argmin(int64_t dim, bool keepdim = false, Here h = {}) const {
    return call("argmin", {dim, keepdim}, h);
  }
  Tensor cumsum(int64_t dim, Here h = {}) const {
    return call("cumsum", {dim}, h);
  }
  Tensor softmax(int64_t dim, Here h = {}) const {
    return call("softmax", {dim}, h);
  }
  Tensor log_softmax(int64_t dim, Here h = {}) const {
    return call("log_softmax", {dim}, h);
  }
  // These give the values, then the indices.
  Tensors topk(const SymInt& k, int64_t dim = -1, Here h = {}) const {
    return calls("topk", {k, dim}, h);
  }
  Tensors sort(int64_t dim = -1, bool descending = false, Here h = {}) const {
    return calls("sort", {dim, descending}, h);
  }

  // Selecting and rearranging.
  Tensor matmul(const Tensor& other, Here h = {}) const {
    return call("matmul", {other}, h);
  }
  Tensor gather(int64_t dim, const Tensor& index, Here h = {}) const {
    return call("gather", {dim, index}, h);
  }
  Tensor index_select(int64_t dim, const Tensor& index, Here h = {}) const {
    return call("index_select", {dim, index}, h);
  }
  Tensor scatter(int64_t dim, const Tensor& index, const Operand& values,
                 Here h = {}) const {
    return call("scatter", {dim, index, values}, h);
  }
  Tensor nonzero(Here h = {}) const { return call("nonzero", {}, h); }
  Tensor repeat(const SymInts& counts, Here h = {}) const {
    return call("repeat", {counts}, h);
  }
  Tensor flip(const Dims& dims, Here h = {}) const {
    return call("flip", {dims}, h);
  }
  Tensor tril(const Operand& diagonal = 0, Here h = {}) const {
    return call("tril", {diagonal}, h);
  }
  Tensor triu(const Operand& diagonal = 0, Here h = {}) const {
    return call("triu", {diagonal}, h);
  }

  // In place: every view of this tensor sees the change.
  Tensor add_(const Operand& other, Here h = {}) const {
    return call("add_", {other}, h);
  }
  Tensor sub_(const Operand& other, Here h = {}) const {
    return call("sub_", {other}, h);
  }
  Tensor mul_(const Operand& other, Here h = {}) const {
    return call("mul_", {other}, h);
  }
  Tensor div_(const Operand& other, Here h = {}) const {
    return call("div_", {other}, h);
  }
  Tensor copy_(const Operand& other, Here h = {}) const {
    return call("copy_", {other}, h);
  }
  Tensor fill_(const Operand& other, Here h = {}) const {
    return call("fill_", {other}, h);
  }
  Tensor zero_(Here h = {}) const { return call("zero_", {}, h); }
  Tensor relu_(Here h = {}) const { return call("relu_", {}, h); }
  Tensor clamp_(const Operand& min, const Operand& max = {},
                Here h = {}) const {
    return call("clamp_", {min, max}, h);
  }
  Tensor masked_fill_(const Tensor& mask, const Operand& value,
                      Here h = {}) const {
    return call("masked_fill_", {mask, value}, h);
  }
  Tensor scatter_(int64_t dim, const Tensor& index, const Operand& values,
                  Here h = {}) const {
    return call("scatter_", {dim, index, values}, h);
  }

  // For Ferry's own use.
  explicit Tensor(trace::TracedPtr traced) : traced_(std::move(traced)) {}
  const trace::TracedPtr& traced() const { return traced_; }

 private:
  // Changes this tensor, and also the one that advanced indexing copied it
  // from.
  void UpdateIndexed(std::string_view op, const Operand& other,
                     Here here) const;

  trace::TracedPtr traced_;
};

#define FERRY_BINARY(function)                               \
  Tensor function(const At<Tensor>& a, const At<Tensor>& b); \
  Tensor function(const At<Tensor>& a, const Number& b);     \
  Tensor function(const Number& a, const At<Tensor>& b)
FERRY_BINARY(operator+);
FERRY_BINARY(operator-);
FERRY_BINARY(operator*);
FERRY_BINARY(operator/);
FERRY_BINARY(operator%);
FERRY_BINARY(operator==);
FERRY_BINARY(operator!=);
FERRY_BINARY(operator<);
FERRY_BINARY(operator<=);
FERRY_BINARY(operator>);
FERRY_BINARY(operator>=);
FERRY_BINARY(operator&);
FERRY_BINARY(operator|);
#undef FERRY_BINARY

Tensor operator-(const At<Tensor>& x);
Tensor operator~(const At<Tensor>& x);

// The type and the first elements. Under capture, those of the example.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_TENSOR_H_
