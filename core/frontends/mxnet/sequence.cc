// Recurrent layers, sequences with lengths, and attention.

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// Cuts an RNN's one vector of parameters into its matrices and biases.
class Unpacker {
 public:
  explicit Unpacker(const Array& flat) : flat_(flat) {
    // Gluon joins them in the graph. Their own arrays save joining and cutting.
    const Node* cat =
        flat.value() ? flat.value()->DefinedBy("aten::cat") : nullptr;
    if (cat != nullptr) parts_ = cat->arg(0).items();
  }

  Array Next(const Shape& shape) {
    const Expr start = std::exchange(used_, used_ + Product(shape));
    if (!parts_.empty()) {
      const Array part(flat_.emitter(), parts_[0]);
      parts_ = parts_.subspan(1);
      if (part.shape() == Shape{Product(shape)}) return part.Reshape(shape);
      parts_ = {};
    }
    return flat_.Narrow(0, start, Product(shape)).Reshape(shape);
  }

 private:
  Array flat_;
  std::span<const Arg> parts_;
  Expr used_ = 0;
};

// The gates are in PyTorch's order. All matrices come before all biases.
Results Recurrent(const Call& c) {
  constexpr int64_t kMaxLayers = 1000;
  for (const char* name :
       {"projection_size", "lstm_state_clip_min", "lstm_state_clip_max"}) {
    if (c.has(name)) return c.Refuse(name);
  }
  if (c.flag("use_sequence_length")) return c.Refuse("use_sequence_length");
  const std::string_view mode = c.text("mode");
  const int64_t gates = mode == "lstm" ? 4 : mode == "gru" ? 3 : 1;
  const int64_t layers = c.integer("num_layers"),
                hidden = c.integer("state_size");
  const int64_t directions = c.flag("bidirectional") ? 2 : 1,
                cells = layers * directions;
  if (gates == 1 && mode != "rnn_relu" && mode != "rnn_tanh")
    return c.Refuse("mode");
  if (layers < 1 || layers > kMaxLayers) return c.Refuse("num_layers");
  if (hidden < 1) return c.Refuse("state_size");

  // The length of the vector tells the width of the input.
  const Expr rows = gates * hidden,
             later = (cells - directions) * rows * (directions * hidden);
  const Expr for_input = c[1].size(0) - later - cells * rows * (hidden + 2);
  c.emitter().Require(
      Eq(c[0].size(2) * rows * directions, for_input),
      absl::StrCat("RNN: its parameters do not fit an input of shape ",
                   ToString(c[0].shape())));
  Unpacker unpacker(c[1]);
  std::vector<Arg> params(4 * cells);
  for (int64_t cell = 0; cell < cells; ++cell) {
    params[4 * cell] = unpacker.Next(
        {rows, cell < directions ? c[0].size(2) : Expr(directions * hidden)});
    params[4 * cell + 1] = unpacker.Next({rows, hidden});
  }
  for (int64_t cell = 0; cell < cells; ++cell) {
    for (const int i : {2, 3}) params[4 * cell + i] = unpacker.Next({rows});
  }
  const auto state = [&](size_t input) -> Arg {
    const Shape shape = {cells, c[0].size(1), hidden};
    if (c[input].size(1) != 1) {
      c.emitter().Require(Eq(c[input].size(1), shape[1]),
                          "RNN: the state is for another batch size");
    }
    return c[input].Call("expand", {shape});
  };
  const Arg first = state(2);
  return c[0].Parts(
      mode, {gates == 4 ? Arg(std::vector{first, state(3)}) : first, params,
             true, layers, 0.0, false, directions == 2, false});
}

// Time is along `axis`, and the batch along the other of the first two.
struct Sequences {
  explicit Sequences(const Call& c) : axis(c.integer("axis", 0)), x(c[0]) {
    if (axis != 0 && axis != 1) c.Refuse("axis");
    axis = x.Axis(axis);
  }
  Array Times() const {
    return x.emitter().Iota(x.size(axis)).Along(axis, x.rank());
  }
  Array Lengths(const Call& c) const {
    return c[1].To(DType::kI64).Along(1 - axis, x.rank());
  }
  Array At(const Array& times, const Expr& count) const {
    return x.Call(
        "gather",
        {axis, times.Call("expand", {WithSize(x.shape(), axis, count)})});
  }

  int64_t axis;
  Array x;
};

Results SequenceMask(const Call& c) {
  if (!c.flag("use_sequence_length")) return c[0];
  const Sequences s(c);
  const Array times = s.Times();
  return s.x.Call("masked_fill", {times >= s.Lengths(c), c.real("value", 0)});
}

Results SequenceLast(const Call& c) {
  const Sequences s(c);
  if (!c.flag("use_sequence_length")) return s.x.Select(s.axis, -1);
  return s.At(s.Lengths(c) - 1, 1).Select(s.axis, 0);
}

Results SequenceReverse(const Call& c) {
  const Sequences s(c);
  if (!c.flag("use_sequence_length")) return s.x.Call("flip", {Dims{s.axis}});
  const Array times = s.Times(), lengths = s.Lengths(c);
  const Array mirrored = lengths - times - 1;
  return s.At((times < lengths).Where(mirrored, times), s.x.size(s.axis));
}

// [time, batch, heads * parts * width] holds each head's parts side by side.
// Gives one of them as [batch * heads, time, width].
Array Projection(const Call& c, const Array& x, int64_t parts, int64_t which) {
  const Expr heads = c.integer("heads"),
             width = FloorDiv(x.size(2), heads * parts);
  return x.Reshape({x.size(0), x.size(1) * heads, parts, width})
      .Select(2, which)
      .MoveAxis(0, 1);
}

Array Scores(const Array& queries, const Array& keys) {
  const Array scale = queries.emitter()
                          .Full({}, queries.size(2), queries.dtype())
                          .Call("rsqrt");
  const Array scaled = queries * scale;
  return scaled.Call("bmm", {keys.Call("mT")});
}

Array Attended(const Call& c, const Array& values) {
  return c[1]
      .Call("bmm", {values})
      .MoveAxis(1, 0)
      .Reshape(
          {c[1].size(1), c[0].size(1), values.size(2) * c.integer("heads")});
}

constexpr Operator kSequenceOperators[] = {
    {"RNN", Recurrent},
    {"SequenceMask", SequenceMask},
    {"SequenceLast", SequenceLast},
    {"SequenceReverse", SequenceReverse},
    {"_contrib_interleaved_matmul_selfatt_qk",
     [](const Call& c) -> Results {
       const Array queries = Projection(c, c[0], 3, 0);
       return Scores(queries, Projection(c, c[0], 3, 1));
     }},
    {"_contrib_interleaved_matmul_selfatt_valatt",
     [](const Call& c) -> Results {
       return Attended(c, Projection(c, c[0], 3, 2));
     }},
    {"_contrib_interleaved_matmul_encdec_qk",
     [](const Call& c) -> Results {
       const Array queries = Projection(c, c[0], 1, 0);
       return Scores(queries, Projection(c, c[1], 2, 0));
     }},
    {"_contrib_interleaved_matmul_encdec_valatt",
     [](const Call& c) -> Results {
       return Attended(c, Projection(c, c[0], 2, 1));
     }},
};

}  // namespace

std::span<const Operator> SequenceOperators() { return kSequenceOperators; }

}  // namespace ferry::mxnet
