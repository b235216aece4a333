// Recurrent layers and cells.

#include <optional>

#include "ferry/core/ops/aten/sequence.h"
#include "ferry/core/ops/control_flow.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// PyTorch orders the gates ifgo and rzn; ONNX orders them iofg and zrn.
Val InOnnxOrder(const Val& weight, std::string_view cell) {
  if (cell != "lstm" && cell != "gru") return weight;
  const std::vector<Val> g = weight.Chunks(0, cell == "lstm" ? 4 : 3);
  return cell == "lstm" ? Cat({g[0], g[3], g[1], g[2]}, 0)
                        : Cat({g[1], g[0], g[2]}, 0);
}

// An LSTM layer that projects its hidden state, which ONNX's cannot, as a loop.
// Its results are those of ferry::recurrent.
Arg Projected(const Val& x, std::span<const Val> params, int64_t directions,
              const Arg& h, const Arg& c, const Arg& lengths) {
  Builder& b = x.builder();
  const size_t each = params.size() / directions;
  b.Require(Gt(x.size(0), 0), "the sequence is empty");
  std::vector<Val> parts[3];
  for (int64_t d = 0; d < directions; ++d) {
    const std::span<const Val> w = params.subspan(d * each, each);
    const auto step = [&](const std::vector<Arg>& given) -> std::vector<Arg> {
      const Val trip = b.Result(given[0]).To(DType::kI64),
                t = d == 0 ? trip : x.size(0) - 1 - trip;
      const Arg next =
          x.Take(0, t).Apply("lstm_cell", {Tuple({given[1], given[2]}), w[0],
                                           w[1], each == 5 ? Arg(w[2]) : Arg(),
                                           each == 5 ? Arg(w[3]) : Arg()});
      const Val hidden = b.Result(next).Call("linear", {w.back()}),
                memory = b.Result(next, 1);
      if (lengths.is_none()) return {true, hidden, memory, hidden};
      const Val runs = (t < lengths).Unsqueeze(1);
      return {true, Where(runs, hidden, given[1]),
              Where(runs, memory, given[2]), hidden};
    };
    const Arg results =
        Loop(b, x.size(0), {},
             {b.Result(h).Select(0, d), b.Result(c).Select(0, d)}, step);
    parts[0].push_back(d == 0 ? b.Result(results, 2)
                              : b.Result(results, 2).Call("flipud"));
    parts[1].push_back(b.Result(results, 0));
    parts[2].push_back(b.Result(results, 1));
  }
  return Tuple({Stack(parts[0], 1), Stack(parts[1], 0), Stack(parts[2], 0)});
}

Arg Recurrent(const Call& c, std::string_view cell) {
  Builder& b = c.builder();
  const std::vector<Val> params = c.tensors("params");
  const std::vector<Val> states =
      cell == "lstm" ? c.tensors("hx") : std::vector{c.tensor("hx")};
  const int64_t layers = b.FixCount(c.size("num_layers")),
                directions = c.flag("bidirectional") ? 2 : 1;
  const bool biased = c.flag("has_biases");
  const bool projects =
      cell == "lstm" &&
      std::ssize(params) == layers * directions * (biased ? 5 : 3);
  const int64_t each = (biased ? 4 : 2) + (projects ? 1 : 0);
  if (layers < 1 || std::ssize(params) != layers * directions * each ||
      (cell == "lstm" && states.size() != 2)) {
    return c.Fail("the parameters do not fit the layers");
  }
  b.Fix(states[0].size(2));
  Val x = c.flag("batch_first") ? c.self().Transpose(0, 1) : c.self();
  std::optional<Packing> packing;
  if (c.has("batch_sizes")) {
    x = packing.emplace(c.tensor("batch_sizes"), states[0].size(1))
            .Padded(x, 0);
  }
  const Arg lengths = packing ? Arg(packing->Lengths()) : Arg();
  std::vector<std::vector<Val>> finals(states.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    const int64_t first = layer * directions;
    const auto stacked = [&](int64_t which) {
      std::vector<Val> parts(directions);
      for (int64_t i = 0; i < directions; ++i) {
        parts[i] = InOnnxOrder(params[(first + i) * each + which], cell);
      }
      return Stack(parts, 0);
    };
    const auto state = [&](size_t i) {
      return i < states.size()
                 ? Arg(states[i].Slice(0, first, first + directions))
                 : Arg();
    };
    if (layer > 0) x = x.Call("dropout", {c.arg("dropout"), c.arg("train")});
    const Arg results =
        projects
            ? Projected(
                  x, std::span(params).subspan(first * each, directions * each),
                  directions, state(0), state(1), lengths)
            : x.Apply("ferry::recurrent",
                      {cell, stacked(0), stacked(1),
                       biased ? Arg(Cat({stacked(2), stacked(3)}, 1)) : Arg(),
                       state(0), state(1), lengths});
    const Val all = b.Result(results);
    x = directions == 1 ? all.Squeeze(1)
                        : all.Transpose(1, 2).Call("flatten", {2});
    for (size_t i = 0; i < states.size(); ++i)
      finals[i].push_back(b.Result(results, i + 1));
  }
  if (packing) x = packing->Packed(x).View({c.self().size(0), x.size(2)});
  std::vector<Val> outputs = {c.flag("batch_first") ? x.Transpose(0, 1) : x};
  for (const std::vector<Val>& parts : finals) outputs.push_back(Cat(parts, 0));
  return outputs;
}

Val FromInput(const Call& c) {
  return c.self().Call("linear", {c.arg("w_ih"), c.arg("b_ih")});
}
Val FromState(const Call& c, const Val& h) {
  return h.Call("linear", {c.arg("w_hh"), c.arg("b_hh")});
}

Arg LstmCell(const Call& c) {
  const std::vector<Val> state = c.tensors("hx");
  if (state.size() != 2) return c.Fail("it needs two states");
  const std::vector<Val> gates =
      (FromInput(c) + FromState(c, state[0])).Chunks(-1, 4);
  const Val memory =
      Sigmoid(gates[1]) * state[1] + Sigmoid(gates[0]) * Tanh(gates[2]);
  return Tuple({Sigmoid(gates[3]) * Tanh(memory), memory});
}

Val GruCell(const Call& c) {
  const Val h = c.tensor("hx");
  const std::vector<Val> input = FromInput(c).Chunks(-1, 3),
                         state = FromState(c, h).Chunks(-1, 3);
  const Val candidate =
      Tanh(input[2] + Sigmoid(input[0] + state[0]) * state[2]);
  return candidate + Sigmoid(input[1] + state[1]) * (h - candidate);
}

#define FERRY_LAYERS(name, state)                                \
  name "(Tensor input, " state                                   \
       " hx, Tensor[] params, bool has_biases, int num_layers, " \
       "float dropout, bool train, bool bidirectional, bool batch_first)"
#define FERRY_PACKED(name, state)                 \
  name "(Tensor data, Tensor batch_sizes, " state \
       " hx, Tensor[] params, bool has_biases, "  \
       "int num_layers, float dropout, bool train, bool bidirectional)"
#define FERRY_CELL(name, state)                             \
  name "(Tensor input, " state                              \
       " hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, " \
       "Tensor? b_hh=None)"

constexpr OpDef kRecurrentOps[] = {
    Composite(
        FERRY_LAYERS("lstm", "Tensor[]"),
        "f32[2,3,1], [f32[2,2,2], f32[2,2,2]], [f32[8,1], f32[8,2], f32[8], "
        "f32[8], f32[8,1], f32[8,2], f32[8], f32[8]], True, 1, 0.0, False, "
        "True, True; f32[3,2,1], [f32[1,2,1], f32[1,2,2]], [f32[8,1], "
        "f32[8,1], f32[8], f32[8], f32[1,2]], True, 1, 0.0, False, False, "
        "False",
        [](const Call& c) { return Recurrent(c, "lstm"); }),
    Composite(FERRY_LAYERS("gru", "Tensor"),
              "f32[3,2,1], f32[2,2,2], [f32[6,1], f32[6,2], f32[6], f32[6], "
              "f32[6,2], f32[6,2], f32[6], f32[6]], True, 2, 0.0, False, "
              "False, False",
              [](const Call& c) { return Recurrent(c, "gru"); }),
    Composite(FERRY_LAYERS("rnn_tanh", "Tensor"),
              "f32[3,1,2], f32[1,1,2], [f32[2,2], f32[2,2]], False, 1, 0.0, "
              "False, False, False",
              [](const Call& c) { return Recurrent(c, "tanh"); }),
    Composite(FERRY_LAYERS("rnn_relu", "Tensor"),
              "f32[3,1,2], f32[1,1,2], [f32[2,2], f32[2,2]], False, 1, 0.0, "
              "False, False, False",
              [](const Call& c) { return Recurrent(c, "relu"); }),
    Composite(
        FERRY_CELL("lstm_cell", "Tensor[]"),
        "f32[2,1], [f32[2,2], f32[2,2]], f32[8,1], f32[8,2], f32[8], f32[8]",
        LstmCell),
    Composite(FERRY_CELL("gru_cell", "Tensor"),
              "f32[2,1], f32[2,2], f32[6,1], f32[6,2], f32[6], f32[6]",
              GruCell),
    Composite(FERRY_CELL("rnn_tanh_cell", "Tensor"),
              "f32[2,1], f32[2,2], f32[2,1], f32[2,2]",
              [](const Call& c) {
                return Tanh(FromInput(c) + FromState(c, c.tensor("hx")));
              }),
    Composite(
        FERRY_CELL("rnn_relu_cell", "Tensor"),
        "f32[2,1], f32[2,2], f32[2,1], f32[2,2]",
        [](const Call& c) {
          return (FromInput(c) + FromState(c, c.tensor("hx"))).Call("relu");
        }),
    Composite(FERRY_PACKED("lstm", "Tensor[]"),
              "f32[4,1], i64[3]{2,1,1}, [f32[2,2,2], f32[2,2,2]], [f32[8,1], "
              "f32[8,2], f32[8,1], f32[8,2]], False, 1, 0.0, False, True; "
              "f32[4,1], i64[3]{2,1,1}, [f32[2,2,1], f32[2,2,2]], [f32[8,1], "
              "f32[8,1], f32[1,2], f32[8,1], f32[8,1], f32[1,2]], False, 1, "
              "0.0, False, True",
              [](const Call& c) { return Recurrent(c, "lstm"); }),
    Composite(FERRY_PACKED("gru", "Tensor"),
              "f32[4,1], i64[2]{3,1}, f32[1,3,2], [f32[6,1], f32[6,2], "
              "f32[6], f32[6]], True, 1, 0.0, False, False",
              [](const Call& c) { return Recurrent(c, "gru"); }),
    Composite(FERRY_PACKED("rnn_tanh", "Tensor"),
              "f32[3,1], i64[2]{2,1}, f32[1,2,2], [f32[2,1], f32[2,2]], "
              "False, 1, 0.0, False, False",
              [](const Call& c) { return Recurrent(c, "tanh"); }),
    Composite(FERRY_PACKED("rnn_relu", "Tensor"),
              "f32[3,1], i64[2]{2,1}, f32[1,2,2], [f32[2,1], f32[2,2]], "
              "False, 1, 0.0, False, False",
              [](const Call& c) { return Recurrent(c, "relu"); }),
};
#undef FERRY_LAYERS
#undef FERRY_PACKED
#undef FERRY_CELL

}  // namespace

std::span<const OpDef> RecurrentOps() { return kRecurrentOps; }

}  // namespace ferry::ops
