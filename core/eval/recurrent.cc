// One recurrent layer, in one direction or both.

#include <algorithm>
#include <cmath>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/product.h"

namespace ferry::eval {
namespace {

// Updates one unit. `x` and `r` are the input's and the state's share of its
// first gate, and its other gates follow at steps of `hidden`.
void Step(std::string_view cell, const double* x, const double* r,
          int64_t hidden, double& h, double& c) {
  const auto gate = [&](int i) { return x[i * hidden] + r[i * hidden]; };
  if (cell == "lstm") {  // Input, output, forget, candidate.
    c = Sigmoid(gate(2)) * c + Sigmoid(gate(0)) * std::tanh(gate(3));
    h = Sigmoid(gate(1)) * std::tanh(c);
  } else if (cell == "gru") {  // Update, reset, candidate.
    const double keep = Sigmoid(gate(0));
    h = keep * h + (1 - keep) * std::tanh(x[2 * hidden] +
                                          Sigmoid(gate(1)) * r[2 * hidden]);
  } else {
    h = cell == "tanh" ? std::tanh(gate(0)) : Larger(gate(0), 0.0);
  }
}

// rows times the transpose of weights[direction], plus the bias.
std::vector<double> Project(const HostTensor& rows, const HostTensor& weights,
                            int64_t direction, const double* bias) {
  const int64_t gates = weights.shape()[1];
  std::vector<double> sums =
      Multiply(rows, weights.Slice(0, direction, 1)
                         .Reshape({gates, weights.shape()[2]})
                         .Permute({1, 0}))
          .ToDoubles();
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += bias[i % gates];
  return sums;
}

Arg Recur(const Invocation& call) {
  const HostTensor& x = call.tensor();
  const int64_t steps = call.shape[0], directions = call.shape[1],
                batch = call.shape[2], hidden = call.shape[3],
                gates = call.tensor("w").shape()[1], area = batch * hidden;
  const std::vector<double> bias =
      call.has("bias") ? call.tensor("bias").ToDoubles()
                       : std::vector<double>(directions * 2 * gates, 0);
  std::vector<double> h = call.tensor("h").ToDoubles(),
                      c = call.has("c") ? call.tensor("c").ToDoubles() : h,
                      all(Count(call.shape));
  const Dims lengths = call.has("lengths") ? call.tensor("lengths").ToInts()
                                           : Dims(batch, steps);
  if (std::ranges::count(lengths, 0) > 0) call.Fail("a sequence is empty");
  for (int64_t d = 0; d < directions; ++d) {
    const std::vector<double> from_input =
        Project(x.Reshape({steps * batch, x.shape()[2]}), call.tensor("w"), d,
                bias.data() + 2 * d * gates);
    const std::span<double> state = std::span(h).subspan(d * area, area);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t t = d == 0 ? step : steps - 1 - step;
      const std::vector<double> from_state =
          Project(HostTensor::FromDoubles(call.dtype, {batch, hidden}, state),
                  call.tensor("r"), d, bias.data() + (2 * d + 1) * gates);
      for (int64_t i = 0; i < area; ++i) {
        if (t >= lengths[i / hidden]) continue;
        const int64_t at = i / hidden * gates + i % hidden;
        Step(call.text("cell"), &from_input[t * batch * gates + at],
             &from_state[at], hidden, state[i], c[d * area + i]);
        all[(t * directions + d) * area + i] = state[i];
      }
    }
  }
  const Dims& shape = call.tensor("h").shape();
  std::vector<Arg> results = {call.Result(all), call.Result(h, shape)};
  if (call.text("cell") == "lstm") results.emplace_back(call.Result(c, shape));
  return results;
}

constexpr Kernel kRecurrentKernels[] = {{"ferry::recurrent", Recur}};

}  // namespace

std::span<const Kernel> RecurrentKernels() { return kRecurrentKernels; }

}  // namespace ferry::eval
