// Dynamically quantized recurrent layers and cells. Each step quantizes the
// hidden state by its own range, which ONNX's LSTM and GRU cannot, so a layer
// becomes a loop.

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "ferry/core/frontends/torchscript/loops.h"
#include "ferry/core/frontends/torchscript/quantized_calls.h"

namespace ferry::torchscript {
namespace {

// The hidden state, and for an LSTM then the cell state.
using CellState = std::vector<Arg>;

bool IsLstm(const QuantizedCall& c) {
  return absl::StrContains(c.name, "lstm");
}

CellState GivenState(const QuantizedCall& c, size_t index) {
  const Arg given = c.arg(index);
  if (!IsLstm(c)) return {given};
  if (given.items().size() == 2) return {given.items()[0], given.items()[1]};
  c.machine.Fail("an LSTM needs two states");
  return CellState(2);
}

Datum ListOfTensors(Machine& machine, const std::vector<Arg>& tensors) {
  std::vector<Datum> items;
  items.reserve(tensors.size());
  for (const Arg& tensor : tensors) items.push_back(Datum::Tensor(tensor));
  return machine.New(Datum::Kind::kList, std::move(items));
}

std::vector<Arg> Gates(const QuantizedCall& c, const Arg& all, size_t count) {
  const Arg parts = c.machine.Emit("aten::chunk", {all, count, -1}, {}, count);
  if (parts.items().size() == count)
    return {parts.items().begin(), parts.items().end()};
  c.machine.Fail("the weights do not fit the gates");
  return std::vector<Arg>(count);
}

// `input` and `hidden` have passed through their linear layers.
CellState NextState(const QuantizedCall& c, const Arg& input, const Arg& hidden,
                    const CellState& state) {
  const auto add = [&](const Arg& a, const Arg& b) {
    return c.Aten("add", {a, b});
  };
  const auto gated = [&](const Arg& gate, const Arg& x) {
    return c.Aten("mul", {c.Aten("sigmoid", {gate}), x});
  };
  if (IsLstm(c)) {
    const std::vector<Arg> gates = Gates(c, add(hidden, input), 4);
    const Arg kept = gated(gates[1], state[1]),
              memory = add(kept, gated(gates[0], c.Aten("tanh", {gates[2]})));
    return {gated(gates[3], c.Aten("tanh", {memory})), memory};
  }
  if (absl::StrContains(c.name, "gru")) {
    const std::vector<Arg> x = Gates(c, input, 3), h = Gates(c, hidden, 3);
    const Arg fresh = c.Aten("tanh", {add(x[2], gated(add(h[0], x[0]), h[2]))}),
              change = c.Aten("sub", {state[0], fresh});
    return {add(gated(add(h[1], x[1]), change), fresh)};
  }
  return {c.Aten(absl::StrContains(c.name, "relu") ? "relu" : "tanh",
                 {add(hidden, input)})};
}

// The biases are also arguments, but PyTorch uses the packed ones. A cell
// always reduces the range.
Datum DynamicCell(const QuantizedCall& c) {
  const CellState state = GivenState(c, 1);
  const std::optional<PackedLayer> from_input =
                                       ReadLinear(c.machine, c.args[2]),
                                   from_state =
                                       ReadLinear(c.machine, c.args[3]);
  if (!from_input || !from_state) return {};
  const Arg input = DynamicLinear(c.machine, c.arg(0), *from_input, true),
            hidden = DynamicLinear(c.machine, state[0], *from_state, true);
  const CellState next = NextState(c, input, hidden, state);
  return IsLstm(c) ? ListOfTensors(c.machine, next) : Datum::Tensor(next[0]);
}

// Gives the hidden states of all steps, and leaves the last in `state`. `input`
// is [time, batch, gates]. `present`, if given, is [time, batch] and tells
// where the sequences have not ended.
Arg RunSteps(const QuantizedCall& c, const PackedCell& cell, const Arg& input,
             const Arg& present, CellState& state) {
  Machine& machine = c.machine;
  const Datum carried = ListOfTensors(machine, state),
              outputs = ListOfTensors(machine, {});
  const auto read = [&] {
    for (size_t i = 0; i < state.size(); ++i)
      state[i] = carried.container->entries.items[i].arg;
  };
  // As a value, even a static length is not unrolled.
  const Arg length =
      machine.AsValue(c.Aten("size", {input, 0}), machine.builder().block());
  RunLoop(machine, length, true, [&](const Arg& step) {
    read();
    const Arg runs =
        present.is_none()
            ? present
            : c.Aten("unsqueeze", {c.Aten("select", {present, 0, step}), 1});
    // An absent sequence must not widen the range, which always includes 0.
    const Arg hidden = DynamicLinear(
        machine,
        runs.is_none() ? state[0] : c.Aten("where", {runs, state[0], 0.0}),
        cell.from_state, cell.reduce_range);
    const CellState next =
        NextState(c, c.Aten("select", {input, 0, step}), hidden, state);
    for (size_t i = 0; i < next.size(); ++i) {
      machine.Edit(carried).items[i] = Datum::Tensor(
          runs.is_none() ? next[i]
                         : c.Aten("where", {runs, next[i], state[i]}));
    }
    machine.Edit(outputs).items.push_back(Datum::Tensor(next[0]));
    return Arg(true);
  });
  read();
  return CallBuiltin(machine, "torch.stack", {{outputs}}).arg;
}

// `x` is [time, batch, features], or the rows of packed sequences.
Arg RunDirection(const QuantizedCall& c, const PackedCell& cell, const Arg& x,
                 const Arg& present, bool backwards, CellState& state) {
  const auto in_order = [&](const Arg& steps) {
    return backwards && !steps.is_none() ? c.Aten("flip", {steps, Dims{0}})
                                         : steps;
  };
  // PyTorch quantizes the input of all steps by one range.
  Arg input = DynamicLinear(c.machine, x, cell.from_input, cell.reduce_range);
  if (!present.is_none()) {
    const Arg counts = c.Aten("cumsum", {c.Aten("flatten", {present}), 0});
    input = c.Aten(
        "embedding",
        {input, c.Aten("view_as", {c.Aten("sub", {counts, 1}), present})});
  }
  const Arg steps = in_order(input);
  Arg all = in_order(RunSteps(c, cell, steps, in_order(present), state));
  if (present.is_none()) return all;
  const Arg rows = c.Aten("index", {all, std::vector{present}});
  return c.Aten("view", {rows, std::vector{c.Aten("size", {x, 0}),
                                           c.Aten("size", {all, 2})}});
}

// Weights of f16 leave the activations alone, so this is the float layer.
Datum WithHalfWeights(const QuantizedCall& c,
                      const std::vector<PackedCell>& cells, size_t index) {
  std::vector<Arg> params;
  for (const PackedCell& cell : cells) {
    for (const PackedLayer* layer : {&cell.from_input, &cell.from_state}) {
      params.push_back(c.machine.Emit(
          "aten::to", {LayerConstant(c.machine, layer->weight, "weight")},
          {{"dtype", DType::kF32}}));
    }
    for (const PackedLayer* layer : {&cell.from_input, &cell.from_state}) {
      if (layer->bias)
        params.push_back(LayerConstant(c.machine, *layer->bias, "bias"));
    }
  }
  Arguments args = {c.args.positional, {}, c.args.unpacked};
  args.positional[index] = ListOfTensors(c.machine, params);
  args.positional[index + 1] = Datum::Number(params.size() > 2 * cells.size());
  return CallOperator(c.machine, IsLstm(c) ? "aten::lstm" : "aten::gru", args);
}

// The arguments are: input, batch_sizes if it is packed, hx, params,
// has_biases, num_layers, dropout, train, bidirectional, and batch_first if not
// packed.
Datum DynamicLayers(const QuantizedCall& c) {
  Machine& machine = c.machine;
  if (c.args.size() != 9) return machine.Fail("it needs nine arguments");
  const bool packed = c.args[3].is_sequence(),
             batch_first = !packed && c.flag(8);
  const size_t params = packed ? 3 : 2;
  const CellState initial = GivenState(c, params - 1);
  std::vector<PackedCell> cells;
  for (const Datum& item : machine.Items(c.args[params])) {
    if (std::optional<PackedCell> cell = ReadCell(machine, item))
      cells.push_back(*std::move(cell));
  }
  const int64_t directions = c.flag(params + 5) ? 2 : 1,
                count = std::ssize(cells);
  if (count == 0 || count % directions != 0 ||
      count / directions != machine.Fixed(c.args[params + 2])) {
    machine.Fail("the parameters do not fit the layers");
  }
  if (!machine.ok()) return {};
  if (std::ranges::all_of(cells, [](const PackedCell& cell) {
        return cell.from_input.is_half() && cell.from_state.is_half();
      })) {
    return WithHalfWeights(c, cells, params);
  }
  Arg x = batch_first ? c.Aten("transpose", {c.arg(0), 0, 1}) : c.arg(0),
      present;
  if (packed) {
    present = c.Aten("lt", {c.Aten("arange", {c.Aten("size", {initial[0], 1})}),
                            c.Aten("unsqueeze", {c.arg(1), 1})});
  }
  std::vector<std::vector<Arg>> finals(initial.size());
  for (int64_t first = 0; first < count; first += directions) {
    if (first > 0)
      x = c.Aten("dropout", {x, c.arg(params + 3), c.arg(params + 4)});
    std::vector<Arg> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      CellState state;
      for (const Arg& all : initial)
        state.push_back(c.Aten("select", {all, 0, i}));
      outputs.push_back(
          RunDirection(c, cells[i], x, present, i > first, state));
      for (size_t k = 0; k < state.size(); ++k) finals[k].push_back(state[k]);
    }
    x = c.Aten("cat", {outputs, -1});
  }
  std::vector<Arg> results = {batch_first ? c.Aten("transpose", {x, 0, 1}) : x};
  for (const std::vector<Arg>& parts : finals)
    results.push_back(c.Aten("stack", {parts}));
  return ListOfTensors(machine, results);
}

constexpr QuantizedRule kQuantizedRecurrence[] = {
    {"aten::quantized_gru aten::quantized_lstm", DynamicLayers},
    {"quantized_gru_cell_dynamic quantized_lstm_cell_dynamic "
     "quantized_rnn_relu_cell_dynamic quantized_rnn_tanh_cell_dynamic",
     DynamicCell},
};

}  // namespace

std::span<const QuantizedRule> QuantizedRecurrence() {
  return kQuantizedRecurrence;
}

}  // namespace ferry::torchscript
