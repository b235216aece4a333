#include "ferry/core/trace/functions.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/trace/call_site.h"
#include "ferry/core/trace/context.h"

namespace ferry {
namespace {

// Each run of a model makes its own, so a write to it is no change of state.
Tensor Literal(HostTensor data, Here here) {
  return Tensor(std::move(data)).clone(here);
}

Tensor WrongCount(const Dims& shape, size_t count, Here here) {
  return Fail(
      absl::StrCat(count, " elements do not fill ", ToString(ShapeOf(shape))),
      here);
}

}  // namespace

Tensor Call(std::string_view op, const std::vector<Operand>& args,
            const std::vector<Keyword>& keywords, Here here) {
  trace::TracedPtr result = trace::Invoke(op, args, keywords, here);
  if (result == nullptr || !result->items) return Tensor(std::move(result));
  if (result->items->size() == 1) return Tensor(result->items->front());
  return Fail(absl::StrCat(op, " has several results; use Calls"), here);
}

Tensors Calls(std::string_view op, const std::vector<Operand>& args,
              const std::vector<Keyword>& keywords, Here here) {
  return trace::ResultsIn(trace::Invoke(op, args, keywords, here));
}

Tensor Floats(const Dims& shape, const std::vector<double>& elements,
              Here here) {
  if (CountElements(shape) != std::ssize(elements))
    return WrongCount(shape, elements.size(), here);
  return Literal(HostTensor::FromDoubles(DType::kF32, shape, elements), here);
}

Tensor Ints(const Dims& shape, const std::vector<int64_t>& elements,
            Here here) {
  if (CountElements(shape) != std::ssize(elements))
    return WrongCount(shape, elements.size(), here);
  return Literal(HostTensor::FromInts(DType::kI64, shape, elements), here);
}

Tensor Full(const SymInts& sizes, const Number& value, DType dtype, Here here) {
  return Call("full", {sizes, value}, {{"dtype", dtype}}, here);
}

Tensor Zeros(const SymInts& sizes, DType dtype, Here here) {
  return Full(sizes, 0, dtype, here);
}
Tensor Ones(const SymInts& sizes, DType dtype, Here here) {
  return Full(sizes, 1, dtype, here);
}
Tensor ZerosLike(const Tensor& other, Here here) {
  return other.call("zeros_like", {}, here);
}
Tensor OnesLike(const Tensor& other, Here here) {
  return other.call("ones_like", {}, here);
}
Tensor Arange(const SymInt& end, Here here) {
  return Call("arange", {end}, {}, here);
}

// Each random tensor takes the next seed, so nearby seeds are spread out.
void ManualSeed(uint64_t seed) {
  trace::NextSeed() = seed * 0x9e3779b97f4a7c15;
}

Tensor Rand(const SymInts& sizes, Here here) {
  return Call("rand", {sizes}, {}, here);
}
Tensor Randn(const SymInts& sizes, Here here) {
  return Call("randn", {sizes}, {}, here);
}

Tensor RandInt(int64_t low, int64_t high, const SymInts& sizes, Here here) {
  return Call("randint", {low, high, sizes}, {}, here);
}

Tensor Cat(const Tensors& parts, int64_t dim, Here here) {
  return Call("cat", {parts, dim}, {}, here);
}
Tensor Stack(const Tensors& parts, int64_t dim, Here here) {
  return Call("stack", {parts, dim}, {}, here);
}

Tensor Where(const Tensor& condition, const Operand& a, const Operand& b,
             Here here) {
  return condition.call("where", {a, b}, here);
}

Tensor Einsum(std::string_view equation, const Tensors& operands, Here here) {
  return Call("einsum", {equation, operands}, {}, here);
}

Tensor Gelu(const Tensor& x, Here here) { return x.call("gelu", {}, here); }
Tensor Silu(const Tensor& x, Here here) { return x.call("silu", {}, here); }

Tensor Normalize(const Tensor& x, int64_t dim, Here here) {
  const Tensor length =
      x.call("linalg_vector_norm", {2, Dims{dim}, true}, here);
  return x.call("div", {length.clamp(1e-12, {}, here)}, here);
}

Tensor Attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Tensor& mask, bool causal, Here here) {
  return query.call("scaled_dot_product_attention",
                    {key, value, mask, 0.0, causal}, here);
}

Tensor Fail(std::string_view problem, Here here) {
  return trace::Failed(trace::ErrorAt(trace::CallSite::Locate(here), problem));
}

}  // namespace ferry
