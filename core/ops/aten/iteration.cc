#include "ferry/core/ops/aten/iteration.h"

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/control_flow.h"

namespace ferry::ops {
namespace {

// A loop carries a complex tensor as its parts.
Val Carried(const Val& x) { return IsComplex(x.dtype()) ? Parts(x) : x; }
Val Restored(const Val& carried, const Val& like) {
  return IsComplex(like.dtype()) ? FromParts(carried) : carried;
}

}  // namespace

State Iterate(const Arg& count, const State& initial,
              const std::function<State(const Val& step, const State&)>& next,
              const std::function<Val(const State&)>& goes_on) {
  Builder& b = initial[0].builder();
  if (count.AsInt() == 0) return initial;
  const auto body = [&](const std::vector<Arg>& params) {
    State state;
    for (size_t i = 1; i < params.size(); ++i)
      state.push_back(Restored(b.Result(params[i]), initial[i - 1]));
    state = next(b.Result(params[0]).To(DType::kI64), state);
    std::vector<Arg> results = {goes_on ? Arg(goes_on(state)) : Arg(true)};
    for (size_t i = 0; i < state.size(); ++i)
      results.emplace_back(Carried(state[i].Expand(initial[i].shape())));
    return results;
  };
  std::vector<Arg> first;
  for (const Val& x : initial) first.emplace_back(Carried(x));
  const Arg results = Loop(b, count, {}, first, body);
  // After no step, a loop gives the very tensors that it started from.
  State last(initial.size());
  for (size_t i = 0; i < last.size(); ++i)
    last[i] = Restored(b.Result(results, i).Call("ferry::copy"), initial[i]);
  return last;
}

State RunningTotals(const State& items, int64_t axis,
                    const std::function<State(const State& earlier,
                                              const State& later)>& join) {
  Builder& b = items[0].builder();
  const Expr size = items[0].size(axis);
  const auto reach_back = [&](const Arg& distance, const State& totals) {
    const Val source = b.Iota(size) - distance, exists = source >= 0;
    State earlier = totals;
    for (Val& x : earlier) x = x.Take(axis, Where(exists, source, 0));
    State joined = join(earlier, totals);
    for (size_t i = 0; i < joined.size(); ++i) {
      joined[i] = Where(exists.WithTrailingAxes(totals[i].rank() - 1 - axis),
                        joined[i], totals[i]);
    }
    return joined;
  };
  State totals = items;
  if (size.is_constant()) {
    for (int64_t distance = 1; distance < size.offset() && b.ok();
         distance *= 2)
      totals = reach_back(distance, totals);
    return totals;
  }
  totals.push_back(b.Tensor(1, DType::kI64));
  totals = Iterate(
      size, totals,
      [&](const Val&, const State& state) {
        State next = reach_back(state.back(), {state.begin(), state.end() - 1});
        next.push_back(state.back() * 2);
        return next;
      },
      [&](const State& state) { return state.back() < size; });
  totals.pop_back();
  return totals;
}

}  // namespace ferry::ops
