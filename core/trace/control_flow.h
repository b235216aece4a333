#ifndef FERRY_CORE_TRACE_CONTROL_FLOW_H_
#define FERRY_CORE_TRACE_CONTROL_FLOW_H_

// Control flow that stays in the graph, as If and Loop. Values nest as nest.h
// describes. A body may read any tensor around it, but may write only to its
// own. A capture runs both branches, and each body, on the example.

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "ferry/core/trace/nest.h"
#include "ferry/core/trace/tensor.h"

namespace ferry {
namespace trace {

using FlatBranch = std::function<Flat()>;
absl::StatusOr<Tensors> FlatCond(const Operand& condition,
                                 const FlatBranch& then,
                                 const FlatBranch& otherwise, Here here);

absl::StatusOr<Tensors> FlatWhile(
    const std::function<Operand(const Tensors&)>& goes_on,
    const std::function<Flat(const Tensors&)>& body, const Flat& initial,
    Here here);

// The body takes the state and a slice, and gives the state and an output. The
// result is the leaves of the last state, then those of the stacked outputs.
using FlatStep =
    std::function<std::pair<Flat, Flat>(const Tensors&, const Tensors&)>;
absl::StatusOr<Tensors> FlatScan(const FlatStep& body, const Flat& initial,
                                 const Tensors& sequences, Here here);

}  // namespace trace

// `condition` is a SymBool, or a tensor with one element. The branches must
// nest their results alike.
template <typename Then, typename Otherwise>
auto Cond(const Operand& condition, Then then, Otherwise otherwise,
          Here here = {}) {
  std::decay_t<std::invoke_result_t<Then>> like;
  const absl::StatusOr<Tensors> leaves = trace::FlatCond(
      condition, [&] { return trace::Flatten(like = then()); },
      [&] { return trace::Flatten(like = otherwise()); }, here);
  return trace::Unflatten(like, leaves);
}

// while (goes_on(state)) state = body(state);
template <typename Test, typename Body, typename State>
State While(Test goes_on, Body body, const State& initial, Here here = {}) {
  const auto nested = [&](const Tensors& leaves) {
    return trace::Unflatten(initial, leaves);
  };
  return trace::Unflatten(
      initial,
      trace::FlatWhile(
          [&](const Tensors& state) { return Operand(goes_on(nested(state))); },
          [&](const Tensors& state) {
            return trace::Flatten(State(body(nested(state))));
          },
          trace::Flatten(initial), here));
}

// For each slice along the first axis of `sequences`,
//   std::tie(state, output) = body(state, slice);
// and gives the last state and the stacked outputs. There must be a slice.
template <typename Body, typename State, typename Sequences>
auto Scan(Body body, const State& initial, const Sequences& sequences,
          Here here = {}) {
  using Output =
      std::tuple_element_t<1, std::invoke_result_t<Body, State, Sequences>>;
  std::pair<State, Output> like = {initial, {}};
  const absl::StatusOr<Tensors> leaves = trace::FlatScan(
      [&](const Tensors& state, const Tensors& slices) {
        const auto [next, output] = body(trace::Unflatten(initial, state),
                                         trace::Unflatten(sequences, slices));
        like.second = output;
        return std::pair(trace::Flatten(State(next)), trace::Flatten(output));
      },
      trace::Flatten(initial), trace::Flatten(sequences).tensors, here);
  return trace::Unflatten(like, leaves);
}

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_CONTROL_FLOW_H_
