// Backpropagation through time: one loop runs a recurrent layer again and keeps
// its states, and a second goes back through them.

#include "ferry/core/ops/control_flow.h"
#include "ferry/core/ops/gradient/pullback.h"

namespace ferry::ops::gradient {
namespace {

// One direction of a layer.
class Direction {
 public:
  Direction(const Step& step, int64_t index)
      : step_(step), index_(index), steps_(step.self().size(0)) {}

  Val Own(std::string_view name) const {
    return step_.tensor(name).Select(0, index_);
  }

  // Gives the gradients of the input, w, r, the bias, and the first states.
  Vals Gradients() const {
    const Val x = step_.self(), w = Own("w"), r = Own("r");
    const Vals bias = step_.has("bias") ? Own("bias").Chunks(0, 2)
                                        : Vals(2, Zeros(w, {w.size(0)}));
    Vals first = {Own("h")};
    if (step_.has("c")) first.push_back(Own("c"));
    const Val from_input = MatMul(x, w.Transpose(0, 1)) + bias[0];
    const auto from_state = [&](const Val& h) {
      return h.Call("ferry::linear", {r, bias[1]});
    };
    const size_t n = first.size();
    const Vals before = Scan(first, true, [&](const Val& t, const Vals& state) {
      Vals results =
          Next(t, from_input.Take(0, t), from_state(state[0]), state);
      results.insert(results.end(), state.begin(), state.end());
      return results;
    });
    Vals last;
    for (size_t i = 1; i <= n; ++i)
      last.push_back(step_.gradient(i).Select(0, index_));
    const Val of_outputs = step_.gradient().Select(1, index_);
    const Vals back = Scan(last, false, [&](const Val& t, Vals gradients) {
      gradients[0] = gradients[0] + Running(t, of_outputs.Take(0, t), 0);
      Vals inputs;
      for (size_t i = 0; i < n; ++i) inputs.push_back(before[n + i].Take(0, t));
      inputs.push_back(from_input.Take(0, t));
      inputs.push_back(from_state(inputs[0]));
      Vals results = Pullback(inputs, gradients, [&](const Vals& in) -> Arg {
        return Next(t, in[n], in[n + 1], {in.begin(), in.end() - 2});
      });
      results[0] = results[0] + MatMul(results.back(), r);
      return results;
    });
    const Val &at_input = back[n], &at_state = back[n + 1];
    const auto outer = [](const Val& gates, const Val& operand) {
      return MatMul(gates.Call("flatten", {0, 1}).Transpose(0, 1),
                    operand.Call("flatten", {0, 1}));
    };
    return {MatMul(at_input, w),
            outer(at_input, x),
            outer(at_state, before[n]),
            Cat({at_input.Sum({0, 1}), at_state.Sum({0, 1})}, 0),
            back[0],
            back[n - 1]};
  }

 private:
  // `body` gives the next state, then what to collect, which comes back in the
  // order of time. `along` is false to go against this direction.
  Vals Scan(const Vals& state, bool along,
            absl::FunctionRef<Vals(const Val& t, const Vals&)> body) const {
    Builder& b = step_.builder();
    const bool rising = along == (index_ == 0);
    const Arg outputs = Loop(
        b, steps_, {}, {state.begin(), state.end()},
        [&](const std::vector<Arg>& params) {
          const Val trip = b.Result(params[0]).To(DType::kI64);
          Vals now;
          for (size_t i = 1; i < params.size(); ++i)
            now.push_back(b.Result(params[i]));
          std::vector<Arg> results = {true};
          for (const Val& each : body(rising ? trip : steps_ - 1 - trip, now))
            results.emplace_back(each);
          return results;
        });
    const size_t count = state.size() + (along ? state.size() : 2);
    Vals results(count);
    for (size_t i = 0; i < count; ++i) {
      results[i] = b.Result(outputs, i);
      if (i >= state.size() && !rising) results[i] = results[i].Call("flipud");
    }
    return results;
  }

  // `value` for the sequences that are longer than `t`.
  Val Running(const Val& t, const Val& value, const Arg& otherwise) const {
    if (!step_.has("lengths")) return value;
    return Where((t < step_.tensor("lengths")).Unsqueeze(1), value, otherwise);
  }

  // The state after a step, from the input's and the state's share of the
  // gates.
  Vals Next(const Val& t, const Val& x, const Val& r, const Vals& state) const {
    const std::string_view cell = step_.text("cell");
    Vals next;
    if (cell == "lstm") {  // Input, output, forget, candidate.
      const Vals gates = (x + r).Chunks(1, 4);
      const Val memory =
          Sigmoid(gates[2]) * state[1] + Sigmoid(gates[0]) * Tanh(gates[3]);
      next = {Sigmoid(gates[1]) * Tanh(memory), memory};
    } else if (cell == "gru") {  // Update, reset, candidate.
      const Vals a = x.Chunks(1, 3), b = r.Chunks(1, 3);
      const Val candidate = Tanh(a[2] + Sigmoid(a[1] + b[1]) * b[2]);
      next = {candidate + Sigmoid(a[0] + b[0]) * (state[0] - candidate)};
    } else {
      next = {(x + r).Call(cell)};
    }
    for (size_t i = 0; i < next.size(); ++i)
      next[i] = Running(t, next[i], state[i]);
    return next;
  }

  const Step& step_;
  int64_t index_;
  Expr steps_;
};

}  // namespace

void RecurrentRule(const Step& step) {
  constexpr const char* kStacked[] = {"w", "r", "bias", "h", "c"};
  std::vector<Vals> parts(std::size(kStacked));
  const int64_t directions = step.builder().Fix(step.tensor("h").size(0));
  for (int64_t d = 0; d < directions; ++d) {
    const Vals gradients = Direction(step, d).Gradients();
    step.Pass("self", [&] { return gradients[0]; });
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].push_back(gradients[i + 1]);
  }
  for (size_t i = 0; i < parts.size(); ++i)
    step.Pass(kStacked[i], [&] { return Stack(parts[i], 0); });
}

}  // namespace ferry::ops::gradient
