#ifndef FERRY_CORE_TRACE_TRACE_H_
#define FERRY_CORE_TRACE_TRACE_H_

#include <functional>
#include <tuple>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/trace/dynamic_shapes.h"
#include "ferry/core/trace/inputs.h"

namespace ferry {
namespace trace {

// What a trace does about a size that the data decides, as that of `nonzero`.
enum class SizesFromData : uint8_t {
  kComputed,  // It runs the model on the example up to there.
  // It goes on with any size. No rank, and no number of results, may depend on
  // it.
  kIgnored,
};

absl::StatusOr<Program> FlatTrace(
    const std::function<Flat(const Tensors&)>& model, const Flat& examples,
    const DynamicShapes& shapes, SizeOblivious policy,
    SizesFromData sizes_from_data = SizesFromData::kComputed);

}  // namespace trace

// Calls `model`, a module with a `forward` or anything callable, on copies of
// the example, and records what it does on this thread. Only shapes are
// computed until the model needs a value. The model's parameters and buffers do
// not change; the program shares their memory.
template <typename Model, typename... Arguments>
absl::StatusOr<Program> Trace(Model&& model, const Inputs<Arguments...>& inputs,
                              const DynamicShapes& shapes = {},
                              SizeOblivious policy = SizeOblivious::kAuto) {
  const auto run = [&](Arguments&... arguments) {
    if constexpr (requires { model.forward(arguments...); }) {
      return trace::Flatten(model.forward(arguments...));
    } else {
      return trace::Flatten(model(arguments...));
    }
  };
  return trace::FlatTrace(
      [&](const Tensors& leaves) {
        auto arguments = trace::Unflatten(inputs.values(), leaves);
        return std::apply(run, arguments);
      },
      inputs.flat(), shapes, policy);
}

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_TRACE_H_
