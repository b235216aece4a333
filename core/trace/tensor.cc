#include "ferry/core/trace/tensor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/trace/context.h"
#include "ferry/core/trace/functions.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry {
namespace {

// That of a failed or undefined tensor is not known.
Type TypeOf(const trace::TracedPtr& traced) {
  if (traced == nullptr) return {};
  if (traced->lazy != nullptr)
    return {DType::kF32, ShapeOf(traced->lazy->shape)};
  if (const HostTensor* tensor = traced->example.tensor())
    return Type::Of(*tensor);
  return traced->in_graph() && traced->type() != nullptr ? *traced->type()
                                                         : Type();
}

std::vector<Operand> WithFirst(const Tensor& first,
                               std::initializer_list<Operand> rest) {
  std::vector<Operand> args = {first};
  args.insert(args.end(), rest);
  return args;
}

Tensor Binary(std::string_view op, const Operand& a, const Operand& b,
              Here here) {
  return Call(op, {a, b}, {}, here);
}

}  // namespace

Tensor::Tensor(HostTensor data) : traced_(trace::TracedOf(std::move(data))) {}

absl::Status Tensor::status() const { return trace::StatusOf({traced_}); }
DType Tensor::dtype() const { return TypeOf(traced_).dtype; }
int64_t Tensor::dim() const { return TypeOf(traced_).rank(); }

SymInt Tensor::size(int64_t dim, Here here) const {
  return SymInt(trace::Invoke("sym_size", {*this, dim}, {}, here));
}

SymInts Tensor::sizes(Here here) const {
  SymInts all;
  for (int64_t axis = 0; axis < dim(); ++axis) all.push_back(size(axis, here));
  return all;
}

SymInt Tensor::numel(Here here) const {
  return SymInt(trace::Invoke("sym_numel", {*this}, {}, here));
}

SymInt Tensor::as_size(Here here) const {
  if (status().ok() && !IsInteger(dtype()))
    return SymInt(
        Fail(absl::StrCat("a size must be an integer, not ", dtype()), here)
            .traced());
  return SymInt(trace::Invoke("item", {*this}, {}, here));
}

HostTensor Tensor::data(Here here) const {
  if (!defined()) return {};
  const Arg value = trace::ExampleValueOf(traced_, here);
  return value.tensor() != nullptr ? *value.tensor() : HostTensor();
}

double Tensor::item(Here here) const {
  const HostTensor one = view({}, here).data(here);
  return IsArithmetic(one.dtype()) ? one.ToDoubles()[0]
                                   : std::numeric_limits<double>::quiet_NaN();
}

Tensor::operator bool() const {
  return defined() && static_cast<bool>(SymBool(traced_));
}

Tensor Tensor::call(std::string_view op, std::initializer_list<Operand> rest,
                    Here here) const {
  return Call(op, WithFirst(*this, rest), {}, here);
}

Tensors Tensor::calls(std::string_view op, std::initializer_list<Operand> rest,
                      Here here) const {
  return Calls(op, WithFirst(*this, rest), {}, here);
}

#define FERRY_IN_PLACE(function, op)                       \
  void Tensor::function(const At<Operand>& other) const& { \
    call(op, {other.value}, other.here);                   \
  }                                                        \
  void Tensor::function(const At<Operand>& other) && {     \
    UpdateIndexed(op, other.value, other.here);            \
  }
FERRY_IN_PLACE(operator+=, "add_")
FERRY_IN_PLACE(operator-=, "sub_")
FERRY_IN_PLACE(operator*=, "mul_")
FERRY_IN_PLACE(operator/=, "div_")
#undef FERRY_IN_PLACE

#define FERRY_BINARY(function, op)                            \
  Tensor function(const At<Tensor>& a, const At<Tensor>& b) { \
    return Binary(op, a.value, b.value, a.here);              \
  }                                                           \
  Tensor function(const At<Tensor>& a, const Number& b) {     \
    return Binary(op, a.value, b, a.here);                    \
  }                                                           \
  Tensor function(const Number& a, const At<Tensor>& b) {     \
    return Binary(op, a, b.value, b.here);                    \
  }
FERRY_BINARY(operator+, "add")
FERRY_BINARY(operator-, "sub")
FERRY_BINARY(operator*, "mul")
FERRY_BINARY(operator/, "div")
FERRY_BINARY(operator%, "remainder")
FERRY_BINARY(operator==, "eq")
FERRY_BINARY(operator!=, "ne")
FERRY_BINARY(operator<, "lt")
FERRY_BINARY(operator<=, "le")
FERRY_BINARY(operator>, "gt")
FERRY_BINARY(operator>=, "ge")
FERRY_BINARY(operator&, "bitwise_and")
FERRY_BINARY(operator|, "bitwise_or")
#undef FERRY_BINARY

Tensor operator-(const At<Tensor>& x) { return x.value.neg(x.here); }
Tensor operator~(const At<Tensor>& x) {
  return x.value.call("bitwise_not", {}, x.here);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr size_t kShown = 16;
  if (!tensor.defined()) return out << "None";
  absl::Status status = tensor.status();
  if (tensor.traced()->in_graph())
    status.Update(trace::Context::Current().ComputeExamples());
  status.Update(trace::Materialize({tensor.traced()}));
  if (!status.ok()) return out << "error: " << status.message();
  out << TypeOf(tensor.traced()).ToString();
  const HostTensor* example = tensor.traced()->example.tensor();
  if (example == nullptr || !IsArithmetic(example->dtype())) return out;
  std::vector<double> elements = example->ToDoubles();
  const bool cut = elements.size() > kShown;
  elements.resize(std::min(elements.size(), kShown));
  return out << "{" << absl::StrJoin(elements, ", ") << (cut ? ", ...}" : "}");
}

}  // namespace ferry
