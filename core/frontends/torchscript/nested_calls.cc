// The operators of nested tensors. Most are the plain operator on the padded
// values.

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/nested_tensor.h"
#include "ferry/core/ops/table.h"

namespace ferry::torchscript {
namespace {

struct NestedCall {
  NestedTensor nested(size_t index) const {
    return PartsOfNested(machine, args[index]);
  }
  // The argument, as an axis from the front of `rank`.
  int64_t axis(size_t index, int64_t rank) const {
    const int64_t given =
        args[index].is_none() ? 0 : machine.Fixed(args[index]);
    if (given >= -rank && given < rank) return given < 0 ? given + rank : given;
    machine.Raise("an axis is out of range");
    return 0;
  }
  // The plain operator, with these tensors as its first arguments.
  Datum Plain(const std::vector<Arg>& first) const {
    Arguments plain = args;
    plain.positional.resize(std::max(args.size(), first.size()));
    for (size_t i = 0; i < first.size(); ++i)
      plain.positional[i] =
          first[i].is_none() ? args[i] : Datum::Tensor(first[i]);
    return CallBuiltin(machine, absl::StrCat("torch.", name), plain);
  }
  // A nested tensor with the structure of `like`.
  Datum Give(NestedTensor like, const Datum& values) const {
    if (name.ends_with('_')) return args[0];
    like.values = values.arg;
    return NewNested(machine, like);
  }
  Datum Refuse() const {
    return machine.Unsupported(absl::StrCat(
        "aten::", name,
        " of a nested tensor in this form (call to_padded_tensor first)"));
  }

  Machine& machine;
  std::string_view name;
  const Arguments& args;
};

// Gives two tensors that agree on their components the same padding.
void Match(Machine& machine, NestedTensor& a, NestedTensor& b) {
  if ((a.is_tight && b.is_tight) || a.inside == b.inside) return;
  a = Tightened(machine, a);
  b = Tightened(machine, b);
}

Datum OnValues(const NestedCall& c) {
  const NestedTensor x = c.nested(0);
  return c.Give(x, c.Plain({x.values}));
}

Datum Elementwise(const NestedCall& c) {
  if (!c.args[0].is_nested()) {
    const NestedTensor b = c.nested(1);
    return c.Give(b, c.Plain({{}, b.values}));
  }
  if (!c.args[1].is_nested()) return OnValues(c);
  NestedTensor a = c.nested(0), b = c.nested(1);
  Match(c.machine, a, b);
  return c.Give(a, c.Plain({a.values, b.values}));
}

Datum SizeOfAxis(const NestedCall& c) {
  if (c.args.size() != 2) return c.Refuse();
  const NestedTensor x = c.nested(0);
  // PyTorch answers only if the components agree.
  return c.Plain({x.inside[c.axis(1, x.rank())].is_none()
                      ? x.values
                      : Tightened(c.machine, x).values});
}

Datum NestedSoftmax(const NestedCall& c) {
  const NestedTensor x = c.nested(0);
  const double hidden = -std::numeric_limits<double>::infinity();
  return c.Give(
      x, c.Plain({PaddedWith(c.machine, x, hidden, c.axis(1, x.rank()))}));
}

// PyTorch sums only the last axis, and keeps it.
Datum SumOfLastAxis(const NestedCall& c) {
  NestedTensor x = c.nested(0);
  if (c.args[2].arg != Arg(true)) return c.Refuse();
  const Datum sums = c.Plain({PaddedWith(c.machine, x, 0, x.rank() - 1)});
  x.inside.back() = {};
  return c.Give(x, sums);
}

Datum Transposition(const NestedCall& c) {
  NestedTensor x = c.nested(0);
  const int64_t a = c.axis(1, x.rank()), b = c.axis(2, x.rank());
  if (a == 0 || b == 0) return c.Refuse();
  std::swap(x.inside[a], x.inside[b]);
  return c.Give(x, c.Plain({x.values}));
}

Datum NewAxis(const NestedCall& c) {
  NestedTensor x = c.nested(0);
  const int64_t axis = c.axis(1, x.rank() + 1);
  if (axis == 0) return c.Refuse();
  x.inside.emplace(x.inside.begin() + axis);
  return c.Give(x, c.Plain({x.values}));
}

Datum Selection(const NestedCall& c) {
  NestedTensor x = c.nested(0);
  const int64_t axis = c.axis(1, x.rank());
  if (axis == 0 && c.name == "select")
    return Datum::Tensor(ComponentOf(c.machine, x, c.args[2].arg));
  if (axis == 0 || !x.inside[axis].is_none()) return c.Refuse();
  const Datum values = c.Plain({x.values});
  if (c.machine.TypeOf(values).rank() < x.rank())
    x.inside.erase(x.inside.begin() + axis);
  return c.Give(x, values);
}

// Here -1 keeps the size that the axis has.
Datum Reshaping(const NestedCall& c) {
  NestedTensor x = c.nested(0);
  std::vector<Arg> sizes;
  for (const Datum& size : c.machine.Items(c.args[1]))
    sizes.push_back(size.arg);
  bool kept = true;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Arg own = c.machine.Emit("aten::size", {x.values, axis});
    if (axis >= std::ssize(sizes)) {
      kept = false;
    } else if (axis == 0 || sizes[axis] == Arg(-1)) {
      sizes[axis] = own;
    } else {
      kept &= c.machine.Emit("python::eq", {sizes[axis], own}) == Arg(true);
    }
    if (!kept && !x.inside[axis].is_none()) return c.Refuse();
  }
  x.inside.resize(std::max<size_t>(sizes.size(), 1));
  return c.Give(x, Datum::Tensor(c.machine.Emit(absl::StrCat("aten::", c.name),
                                                {x.values, sizes})));
}

Datum Pieces(const NestedCall& c) {
  const NestedTensor x = c.nested(0);
  const int64_t axis = c.axis(2, x.rank());
  if (axis == 0 || !x.inside[axis].is_none()) return c.Refuse();
  std::vector<Datum> pieces = c.machine.Items(c.Plain({x.values}));
  for (Datum& piece : pieces) piece = c.Give(x, piece);
  return c.machine.New(Datum::Kind::kList, std::move(pieces));
}

std::vector<Arg> Components(Machine& machine, const NestedTensor& x) {
  const int64_t count =
      machine.Fixed(Datum::Number(machine.Emit("aten::size", {x.values, 0})));
  std::vector<Arg> components;
  for (int64_t i = 0; i < count && machine.ok(); ++i)
    components.push_back(ComponentOf(machine, x, i));
  return components;
}

Datum Unbound(const NestedCall& c) {
  std::vector<Datum> items;
  for (const Arg& component : Components(c.machine, c.nested(0)))
    items.push_back(Datum::Tensor(component));
  return c.machine.New(Datum::Kind::kList, std::move(items));
}

Datum Joining(const NestedCall& c) {
  std::vector<NestedTensor> parts;
  for (const Datum& item : c.machine.Items(c.args[0]))
    parts.push_back(PartsOfNested(c.machine, item));
  if (!c.machine.ok()) return {};
  const int64_t axis = c.axis(1, parts[0].rank());
  std::vector<Arg> values;
  for (const NestedTensor& part : parts) {
    if (axis == 0) {
      std::ranges::copy(Components(c.machine, part),
                        std::back_inserter(values));
    } else if (axis < part.rank() && part.inside[axis].is_none()) {
      values.push_back(Tightened(c.machine, part).values);
    } else {
      return c.Refuse();
    }
  }
  if (axis == 0) return NewNested(c.machine, NestedFromList(c.machine, values));
  return c.Give(Tightened(c.machine, parts[0]),
                Datum::Tensor(c.machine.Emit("aten::cat", {values, axis})));
}

Datum NestedProduct(const NestedCall& c) {
  NestedTensor a = Tightened(c.machine, c.nested(0));
  const NestedTensor b = Tightened(c.machine, c.nested(1));
  if (a.rank() < 3 || a.rank() != b.rank()) return c.Refuse();
  const Datum product = c.Plain({PaddedWith(c.machine, a, 0, a.rank() - 1),
                                 PaddedWith(c.machine, b, 0, b.rank() - 2)});
  a.inside.back() = b.inside.back();
  return c.Give(a, product);
}

Datum NestedAttention(const NestedCall& c) {
  const NestedTensor query = c.nested(0);
  NestedTensor key = c.nested(1), value = c.nested(2);
  Match(c.machine, key, value);
  if (key.rank() < 3 || !c.args[3].is_none() ||
      !value.inside.back().is_none() || !key.inside.back().is_none()) {
    return c.Refuse();
  }
  Arg visible = key.inside.end()[-2];
  for (int64_t axis = 2; axis < key.rank() && !visible.is_none(); ++axis)
    visible = c.machine.Emit("aten::unsqueeze", {visible, 1});
  return c.Give(query, c.Plain({query.values, PaddedWith(c.machine, key, 0),
                                PaddedWith(c.machine, value, 0), visible}));
}

// The arguments of a fused layer, with a mask of the keys at `mask_at` and its
// kind at `kind_at`.
Arguments WithKeyMask(const NestedCall& c, const NestedTensor& keys,
                      size_t mask_at, size_t kind_at) {
  Arguments args = c.args;
  if (keys.rank() != 3 || !args[mask_at].is_none()) c.Refuse();
  if (!c.machine.ok() || keys.inside[1].is_none()) return args;
  args.positional.resize(kind_at + 1, Datum::Number(true));
  args.positional[mask_at] =
      Datum::Tensor(c.machine.Emit("aten::logical_not", {keys.inside[1]}));
  args.positional[kind_at] = Datum::Number(1);
  return args;
}

Datum NestedEncoderLayer(const NestedCall& c) {
  const NestedTensor x = c.nested(0);
  const Arguments args = WithKeyMask(c, x, 18, 19);
  return c.Give(x, NestedCall{c.machine, c.name, args}.Plain(
                       {PaddedWith(c.machine, x, 0)}));
}

Datum NestedMultiHead(const NestedCall& c) {
  const NestedTensor query = Tightened(c.machine, c.nested(0)),
                     key = Tightened(c.machine, c.nested(1)),
                     value = Tightened(c.machine, c.nested(2));
  const Arguments args = WithKeyMask(c, key, 9, 12);
  std::vector<Datum> results =
      c.machine.Items(NestedCall{c.machine, c.name, args}.Plain(
          {query.values, PaddedWith(c.machine, key, 0),
           PaddedWith(c.machine, value, 0)}));
  if (results.size() != 2) return c.Refuse();
  results[0] = c.Give(query, results[0]);
  // The weights are a plain tensor, with zeros for the queries of the padding.
  if (const int rank = c.machine.builder().TypeOf(results[1].arg).rank();
      rank >= 3 && c.machine.ok()) {
    NestedTensor weights = {results[1].arg, std::vector<Arg>(rank)};
    weights.inside[rank - 2] = query.inside[1];
    results[1].arg = PaddedWith(c.machine, weights, 0);
  }
  return c.machine.New(Datum::Kind::kList, std::move(results));
}

Datum ToPadded(const NestedCall& c) {
  const NestedTensor x = c.nested(0);
  const Arg fill = c.args[1].arg;
  if (c.args[2].is_none())
    return Datum::Tensor(c.machine.Emit(
        "aten::clone", {PaddedWith(c.machine, Tightened(c.machine, x), fill)}));
  const std::vector<Datum> sizes = c.machine.Items(c.args[2]);
  if (std::ssize(sizes) != x.rank())
    return c.machine.Raise("output_size needs a size for each axis");
  // A negative count crops the padding that is not wanted.
  std::vector<Arg> extents;
  extents.reserve(sizes.size());
  for (const Datum& size : sizes) extents.push_back(size.arg);
  return Datum::Tensor(
      PaddedTo(c.machine, PaddedWith(c.machine, x, fill), extents, fill));
}

struct NestedRule {
  std::string_view names;  // Separated by spaces.
  Datum (*call)(const NestedCall&);
};

constexpr NestedRule kNestedRules[] = {
    {"dim dtype device layout is_floating_point is_complex is_cpu is_cuda "
     "is_mps is_xpu is_meta is_sparse is_quantized requires_grad",
     [](const NestedCall& c) { return c.Plain({c.nested(0).values}); }},
    {"abs neg sgn sin cos sqrt tanh relu gelu silu dropout isnan isinf "
     "logical_not clone contiguous detach to linear layer_norm zeros_like "
     "ones_like fill zero",
     OnValues},
    {"add sub mul div eq ge gt masked_fill copy", Elementwise},
    {"size", SizeOfAxis},
    {"softmax _softmax", NestedSoftmax},
    {"sum", SumOfLastAxis},
    {"transpose", Transposition},
    {"unsqueeze", NewAxis},
    {"select squeeze", Selection},
    {"reshape view", Reshaping},
    {"chunk split split_with_sizes", Pieces},
    {"unbind", Unbound},
    {"cat", Joining},
    {"matmul bmm", NestedProduct},
    {"scaled_dot_product_attention", NestedAttention},
    {"_transformer_encoder_layer_fwd", NestedEncoderLayer},
    {"_native_multi_head_attention", NestedMultiHead},
    {"to_padded_tensor nested_to_padded_tensor", ToPadded},
};

Datum FromList(Machine& machine, const Arguments& args) {
  const Arg tensors = machine.ToArg(args[0]);
  NestedTensor nested =
      NestedFromList(machine, {tensors.items().begin(), tensors.items().end()});
  if (!args[1].is_none()) {
    nested.values = CallBuiltin(machine, "torch.to",
                                {{Datum::Tensor(nested.values), args[1]}})
                        .arg;
  }
  return NewNested(machine, nested);
}

Arg HasNoGaps(Machine& machine, const Arg& inside) {
  return machine.Emit(
      "aten::all",
      {machine.Emit("aten::eq", {inside, LeftAligned(machine, inside)})});
}

// The encoder computes its mask anew for each use, from the same padding.
const Value* PaddingBehind(const Datum& mask) {
  const Value* value = mask.arg.value();
  return value && value->producer ? value->producer->input() : nullptr;
}

// TransformerEncoder nests its input only if the mask has no gaps. Both of its
// paths compute the same but for the padding, so Ferry takes the nested one and
// leaves that difference to run time.
Datum IsLeftAligned(Machine& machine, const Arguments& args) {
  if (!machine.in_stock_layer())
    return machine.Truth(Datum::Tensor(HasNoGaps(machine, args[1].arg)));
  machine.fast_paths().unchecked_padding = PaddingBehind(args[1]);
  return Datum::Number(true);
}

Datum FromMask(Machine& machine, const Arguments& args) {
  if (machine.TypeOf(args[0]).rank() != 3 ||
      machine.TypeOf(args[1]).rank() != 2)
    return machine.Raise("a nested tensor needs 3 axes and a mask of 2");
  const Value* unchecked =
      std::exchange(machine.fast_paths().unchecked_padding, nullptr);
  const bool may_have_gaps =
      unchecked != nullptr && unchecked == PaddingBehind(args[1]);
  const Arg& mask = args[1].arg;
  return NewNested(
      machine,
      {.values = machine.Emit("aten::clone", {args[0].arg}),
       .inside = {{}, may_have_gaps ? mask : LeftAligned(machine, mask), {}},
       .is_tight = false,
       .is_nested = may_have_gaps ? HasNoGaps(machine, mask) : Arg()});
}

bool HoldsNested(const Datum& datum) {
  return datum.is_sequence() &&
         std::ranges::any_of(datum.container->entries.items, &Datum::is_nested);
}

}  // namespace

std::optional<Datum> CallOnNested(Machine& machine, std::string_view name,
                                  const Arguments& args) {
  if (name == "_nested_tensor_from_tensor_list") return FromList(machine, args);
  if (name == "_nested_tensor_from_mask") return FromMask(machine, args);
  if (name == "_nested_tensor_from_mask_left_aligned")
    return IsLeftAligned(machine, args);
  if (name == "is_nested") {
    machine.fast_paths().saw_nested = args[0].is_nested();
    machine.fast_paths().decides_nesting = false;
    return Datum::Number(args[0].is_nested());
  }
  if (!args[0].is_nested() && !args[1].is_nested() &&
      !(name == "cat" && HoldsNested(args[0]))) {
    return std::nullopt;
  }
  for (const NestedRule& rule : kNestedRules) {
    const auto names = absl::StrSplit(rule.names, ' ');
    if (std::find(names.begin(), names.end(), absl::StripSuffix(name, "_")) !=
        names.end()) {
      return rule.call({machine, name, args});
    }
  }
  // Lists and dicts may hold it, and `is` may compare it.
  if (!args[0].is_nested() || ops::FindOperator(name).rows.empty())
    return std::nullopt;
  return NestedCall{machine, name, args}.Refuse();
}

}  // namespace ferry::torchscript
