// RNN, GRU and LSTM, as products and elementwise kernels for each time step.
#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

using enum kernels::UnaryOp;
using kernels::UnaryFunction;

constexpr int64_t kMaxSteps = 1 << 20;

constexpr struct {
  std::string_view name;
  int parameters;
  UnaryFunction function;
} kActivations[] = {
    {"affine", 2, {kAffine, 1, 0}},
    {"elu", 1, {kElu, 1}},
    {"hardsigmoid", 2, {kHardSigmoid, 0.2, 0.5}},
    {"leakyrelu", 1, {kLeakyRelu, 0.01}},
    {"relu", 0, {kRelu}},
    {"scaledtanh", 2, {kScaledTanh, 1, 1}},
    {"sigmoid", 0, {kSigmoid}},
    {"softplus", 0, {kSoftplus}},
    {"softsign", 0, {kSoftsign}},
    {"tanh", 0, {kTanh}},
    {"thresholdedrelu", 1, {kThresholdedRelu, 1}},
};

// Those of all directions; empty if the node lists none.
std::vector<UnaryFunction> ListedActivations(Call& c) {
  std::vector<UnaryFunction> functions;
  std::span<const double> alphas = c.attribute("activation_alpha").floats,
                          betas = c.attribute("activation_beta").floats;
  const auto take = [](std::span<const double>& list, double& parameter) {
    if (list.empty()) return;
    parameter = list.front();
    list = list.subspan(1);
  };
  for (const std::string& name : c.attribute("activations").strings) {
    const auto* const found =
        std::ranges::find_if(kActivations, [&](const auto& known) {
          return std::ranges::equal(name, known.name, [](uint8_t a, char b) {
            return std::tolower(a) == b;
          });
        });
    if (found == std::end(kActivations)) {
      c.Fail("the activation '", name, "' is unknown");
      break;
    }
    UnaryFunction& function = functions.emplace_back(found->function);
    if (found->parameters > 0) take(alphas, function.alpha);
    if (found->parameters > 1) take(betas, function.beta);
  }
  return functions;
}

// One direction of a layer. Its state is the hidden one, then an LSTM's cell.
struct Cell {
  Tensor Gate(const Tensor& gates, int index) const {
    return Slice(c, gates, 1, index * size, size);
  }
  Tensor Recur(const Tensor& hidden, int first_gate, int gates) const {
    return MatMul(c, hidden,
                  Slice(c, weights, 0, first_gate * size, gates * size),
                  {.transpose_b = true,
                   .bias = Slice(c, bias, 0, first_gate * size, gates * size)});
  }
  Tensor Activate(int index, const Tensor& x) const {
    if (!c.Has("clip")) return Map(c, activations[index], x);
    const double clip = c.FloatAttribute("clip");
    return Map(
        c, activations[index],
        Clamp(c, x, Scalar(DType::kF32, -clip), Scalar(DType::kF32, clip)));
  }

  Call& c;
  int64_t size;
  Tensor weights, bias, peepholes;
  std::span<const UnaryFunction> activations;
};

// `x` is the input's share of the gates.
Sequence RnnStep(const Cell& cell, const Tensor& x, const Sequence& state) {
  return {cell.Activate(0, Add(cell.c, x, cell.Recur(state[0], 0, 1)))};
}

Sequence GruStep(const Cell& cell, const Tensor& x, const Sequence& state) {
  Call& c = cell.c;
  const bool reset_last = c.Flag("linear_before_reset");
  const Tensor &hidden = state[0],
               recurred = cell.Recur(hidden, 0, reset_last ? 3 : 2);
  const Tensor update =
      cell.Activate(0, Add(c, cell.Gate(x, 0), cell.Gate(recurred, 0)));
  const Tensor reset =
      cell.Activate(0, Add(c, cell.Gate(x, 1), cell.Gate(recurred, 1)));
  const Tensor remembered = reset_last
                                ? Mul(c, reset, cell.Gate(recurred, 2))
                                : cell.Recur(Mul(c, reset, hidden), 2, 1);
  const Tensor candidate =
      cell.Activate(1, Add(c, cell.Gate(x, 2), remembered));
  return {Add(c, Mul(c, Affine(c, update, -1, 1), candidate),
              Mul(c, update, hidden))};
}

Sequence LstmStep(const Cell& cell, const Tensor& x, const Sequence& state) {
  Call& c = cell.c;
  const Tensor gates = Add(c, x, cell.Recur(state[0], 0, 4));
  const auto gate = [&](int index, const Tensor& memory) {
    const Tensor sum = cell.Gate(gates, index);
    if (!cell.peepholes.present()) return cell.Activate(0, sum);
    return cell.Activate(
        0, Add(c, sum,
               Mul(c, memory,
                   Slice(c, cell.peepholes, 0, index * cell.size, cell.size))));
  };
  const Tensor input = gate(0, state[1]);
  const Tensor forget =
      c.Flag("input_forget") ? Affine(c, input, -1, 1) : gate(2, state[1]);
  const Tensor memory =
      Add(c, Mul(c, forget, state[1]),
          Mul(c, input, cell.Activate(1, cell.Gate(gates, 3))));
  return {Mul(c, gate(1, memory), Map(c, cell.activations[2], memory)), memory};
}

struct Kind {
  int gates, states, activations;
  Sequence (*step)(const Cell&, const Tensor&, const Sequence&);
};
constexpr Kind kRnn = {1, 1, 1, RnnStep}, kGru = {3, 1, 2, GruStep},
               kLstm = {4, 2, 3, LstmStep};

// Gives the hidden state of each step, and leaves the last state in `state`.
Tensor Unroll(const Kind& kind, const Cell& cell, const Tensor& x,
              bool backward, Sequence& state) {
  Call& c = cell.c;
  const int64_t steps = x.dim(0);
  if (steps == 0) return c.New(x.dtype, {0, x.dim(1), cell.size});
  const Tensor lengths = c.input(4).Reshaped({x.dim(1), 1});
  Sequence outputs(steps);
  for (int64_t i = 0; i < steps && c.ok(); ++i) {
    const int64_t time = backward ? steps - 1 - i : i;
    Sequence next = kind.step(cell, Pick(c, x, 0, time), state);
    outputs[time] = next[0];
    if (lengths.present() && c.ok()) {
      const Tensor running =
          Zip(c, BinaryOp::kGreater, lengths, IntScalar(time));
      outputs[time] = Where(c, running, next[0], Scalar(x.dtype, 0));
      for (int j = 0; j < kind.states; ++j)
        next[j] = Where(c, running, next[j], state[j]);
    }
    state = next;
  }
  return Stack(c, outputs, 0);
}

template <const Kind& kKind>
Values RunRecurrent(Call& c) {
  const int order =
      c.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = order == 2 ? 2 : 1,
                size = c.IntAttribute("hidden_size", c.input(2).dim(2));
  if (c.input(0).rank() != 3 || size <= 0 || size > INT32_MAX)
    return c.Fail(c.input(0), " does not fit a hidden size of ", size);
  const bool batch_first = c.Flag("layout");
  const auto by_layout = [&](const Tensor& x) {
    return batch_first && x.rank() == 3 ? SwapAxes(c, x, 0, 1) : x;
  };
  const Tensor x = Widen(c, by_layout(c.input(0)));
  if (x.dim(0) > kMaxSteps)
    return c.Unsupported(x, " has more than ", kMaxSteps, " time steps");
  const auto operand = [&](int index, const Dims& shape) -> Tensor {
    const Tensor given =
        index == 5 || index == 6 ? by_layout(c.input(index)) : c.input(index);
    if (given.present() && given.shape != shape)
      return c.Fail("input ", index, " is ", given,
                    ", but must have the shape ", shape);
    return given.present() ? Widen(c, given)
           : index == 7    ? given
                           : Zeros(c, x.dtype, shape);
  };
  const int64_t width = kKind.gates * size;
  const Tensor w = operand(1, {directions, width, x.dim(2)}),
               r = operand(2, {directions, width, size});
  const Tensor bias =
      operand(3, {directions, 2 * width}).Reshaped({2 * directions, width});
  const Tensor peepholes = operand(7, {directions, 3 * size});
  if (c.input(4).present()) operand(4, {x.dim(1)});
  std::vector<UnaryFunction> activations = ListedActivations(c);
  for (int i = 0; !c.Has("activations") && i < directions * kKind.activations;
       ++i) {
    activations.push_back(
        {i % kKind.activations == 0 && kKind.gates > 1 ? kSigmoid : kTanh});
  }
  if (std::ssize(activations) < directions * kKind.activations)
    return c.Fail("there are too few activations");

  std::vector<Sequence> results(1 + kKind.states);  // Of each direction.
  for (int d = 0; d < directions && c.ok(); ++d) {
    const Cell cell = {c,
                       size,
                       Pick(c, r, 0, d),
                       Pick(c, bias, 0, 2 * d + 1),
                       Pick(c, peepholes, 0, d),
                       std::span(activations).subspan(d * kKind.activations)};
    Sequence state(kKind.states);
    for (int j = 0; j < kKind.states; ++j)
      state[j] = Pick(c, operand(5 + j, {directions, x.dim(1), size}), 0, d);
    const Tensor projected =
        MatMul(c, x, Pick(c, w, 0, d),
               {.transpose_b = true, .bias = Pick(c, bias, 0, 2 * d)});
    results[0].push_back(
        by_layout(Unroll(kKind, cell, projected, order == 1 || d == 1, state)));
    for (int j = 0; j < kKind.states; ++j) results[1 + j].push_back(state[j]);
  }
  Values outputs;
  for (const Sequence& result : results) {
    const int axis = (outputs.empty() ? 1 : 0) + (batch_first ? 1 : 0);
    outputs.emplace_back(Cast(c, Stack(c, result, axis), c.input(0).dtype));
  }
  return outputs;
}

constexpr Operator kRecurrentOperators[] = {{"GRU", RunRecurrent<kGru>},
                                            {"LSTM", RunRecurrent<kLstm>},
                                            {"RNN", RunRecurrent<kRnn>}};

}  // namespace

Operators RecurrentOperators() { return kRecurrentOperators; }

}  // namespace ferry::runtime
