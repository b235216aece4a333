#ifndef FERRY_CORE_EVAL_APPLY_H_
#define FERRY_CORE_EVAL_APPLY_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/arg.h"
#include "ferry/core/ir/graph.h"

namespace ferry::eval {

struct Invocation;

// Runs in place of each primitive's kernel, which it is given. It may watch the
// call, change it, or answer it alone.
using KernelHook = std::function<Arg(const Node& primitive, Invocation& call,
                                     Arg (*kernel)(const Invocation&))>;

// What a call did besides giving its result.
struct Effects {
  uint64_t seed = 0;  // Of the next random tensor.
  bool drew_random = false;
  bool sized_by_data = false;
  // PyTorch promises no result for these operands, as for a scatter of two
  // values to one place.
  bool undefined = false;
  std::vector<HostTensor> written;
  bool may_call_primitives = false;  // Given: see `Program::is_elaborated`.
  // Given: a 16-bit tensor among the arguments that stands for its f32 form. A
  // product or a lookup then widens only what it reads. It must not be viewed
  // or written.
  const HostTensor* widened = nullptr;
};

// Runs one operator at once, as eager PyTorch would. Arguments and results are
// tensors, numbers, or lists of them; views share memory, and in-place
// operators change it. The errors, which cite `location`, are:
//   kInvalidArgument    PyTorch would raise an error too;
//   kUnimplemented      Ferry does not know the operator, or this form of it;
//   kPermissionDenied   it writes to a tensor that is not writable;
//   kResourceExhausted  it would not fit in memory, or loops too long.
absl::StatusOr<Arg> Apply(std::string_view op, std::span<const Arg> args,
                          std::span<const NamedArg> keywords, Effects& effects,
                          const LocationPtr& location = nullptr,
                          const KernelHook& hook = nullptr);

bool HasKernel(std::string_view primitive);

// The one element of a tensor as a Python number, and the reverse.
Arg NumberIn(const HostTensor& tensor);
HostTensor AsTensor(const Arg& number_or_tensor);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_APPLY_H_
