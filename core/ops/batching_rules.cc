#include "ferry/core/ops/batching_rules.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/ops/table.h"

namespace ferry::ops {
namespace {

using Batched = std::optional<Arg>;
using ParameterNames = std::initializer_list<std::string_view>;

// The arguments of a primitive, which a rule edits and then calls it with.
class BatchedCall {
 public:
  BatchedCall(Builder& builder, const Batch& batch, const Node& node,
              const Schema& schema)
      : builder_(builder),
        batch_(batch),
        node_(node),
        schema_(schema),
        args_(node.args) {}

  Builder& builder() const { return builder_; }
  const Node& node() const { return node_; }
  const Expr& size() const { return batch_.size; }
  Shape StackedResultShape() const {
    return WithAxis(node_.output()->shape(), 0, size());
  }

  // These describe the call for one example.
  const Arg& arg(std::string_view name) const {
    return NamedArgument(node_, name);
  }
  Val tensor(std::string_view name) const { return Wrap(arg(name)); }
  int64_t axis() const { return arg("axis").AsInt().value_or(0); }
  bool Varies(std::string_view name) const {
    return batch_.tensors.contains(arg(name).value());
  }
  bool AnyVaries(ParameterNames names) const {
    return std::ranges::any_of(names, [&](auto name) { return Varies(name); });
  }

  Val Stacked(std::string_view name) const {
    return batch_.Stacked(tensor(name));
  }
  // The operand in a form that broadcasts against stacked tensors whose
  // examples have this rank.
  Val Aligned(std::string_view name, int64_t rank) const {
    return Varies(name) ? StackedToRank(name, rank) : tensor(name);
  }
  Val StackedToRank(std::string_view name, int64_t rank) const {
    const Val x = tensor(name);
    const Shape ones(std::max<int64_t>(rank - x.rank(), 0), 1);
    return Stacked(name).View(WithAxis(Joined(ones, x.shape()), 0, size()));
  }

  // Does nothing if the argument is None, or is not one of this primitive.
  template <typename Make>
  void Edit(std::string_view name, const Make& make) {
    if (!arg(name).is_none()) args_[schema_.IndexOf(name)] = make(arg(name));
  }
  void Set(std::string_view name, Arg value) {
    args_[schema_.IndexOf(name)] = std::move(value);
  }
  void AlignOperands(int64_t rank) {
    for (const Parameter& parameter : schema_.parameters()) {
      if (Varies(parameter.name))
        Set(parameter.name, Aligned(parameter.name, rank));
    }
  }
  void StackOperands() {
    for (Arg& each : args_) {
      each = each.MapLeaves([&](const Arg& leaf) {
        return leaf.value() ? Arg(batch_.Stacked(Wrap(leaf))) : leaf;
      });
    }
  }
  void ShiftAxes() {
    for (const char* name : {"axis", "axes"}) {
      Edit(name, [](const Arg& axes) {
        return axes.MapLeaves([](const Arg& at) { return Arg(at.expr() + 1); });
      });
    }
  }
  Arg Emit() const { return builder_.Apply(node_.op, args_); }
  Val EmitTensor() const { return builder_.Result(Emit()); }

 private:
  Val Wrap(const Arg& arg) const { return {&builder_, arg.value()}; }

  Builder& builder_;
  const Batch& batch_;
  const Node& node_;
  const Schema& schema_;
  std::vector<Arg> args_;
};

Val InShape(const Val& x, const Shape& shape) {
  return x.Call("ferry::view", {shape, /*or_copy=*/true});
}

// Makes one axis of the batch axis and the examples' `axis`, in that order.
Val MergedInto(const Val& stacked, int64_t axis) {
  return InShape(stacked.MoveAxis(0, axis),
                 WithSize(SubShape(stacked.shape(), 1), axis,
                          stacked.size(0) * stacked.size(axis + 1)));
}

// Undoes MergedInto for the call's result.
Val PartedFrom(const BatchedCall& c, const Val& merged, int64_t axis) {
  return InShape(merged, WithAxis(c.node().output()->shape(), axis, c.size()))
      .MoveAxis(axis, 0);
}

// For a primitive to which the batch axis is one more that it leaves alone.
Batched BatchAsLeadingAxis(BatchedCall& c) {
  c.StackOperands();
  c.ShiftAxes();
  c.Edit("shape", [&](const Arg& shape) {
    return WithAxis(shape.exprs(), 0, c.size());
  });
  c.Edit("repeats", [](const Arg& all) { return WithAxis(all.exprs(), 0, 1); });
  c.Edit("order", [](const Arg& order) {
    Dims shifted = {0};
    for (const int64_t axis : order.ints()) shifted.push_back(axis + 1);
    return shifted;
  });
  return c.Emit();
}

Batched BatchByBroadcasting(BatchedCall& c) {
  c.AlignOperands(c.node().output()->rank());
  return c.Emit();
}

Batched BatchExpand(BatchedCall& c) {
  return c.Aligned("self", c.node().output()->rank())
      .Expand(c.StackedResultShape());
}

Batched BatchPad(BatchedCall& c) {
  if (c.Varies("value")) return std::nullopt;
  const Shape pads = c.arg("pads").exprs();
  c.Set("self", c.Stacked("self"));
  c.Set("pads", WithAxis(WithAxis(pads, std::ssize(pads) / 2, 0), 0, 0));
  return c.Emit();
}

Batched BatchClip(BatchedCall& c) {
  if (!c.AnyVaries({"min", "max"})) return BatchByBroadcasting(c);
  const int64_t rank = c.tensor("self").rank();
  Val x = c.Aligned("self", rank);
  if (c.tensor("min")) x = Maximum(x, c.Aligned("min", rank));
  return c.tensor("max") ? Minimum(x, c.Aligned("max", rank)) : x;
}

// For a primitive whose other operands may not be larger than the first.
Batched BatchStackingFirst(BatchedCall& c) {
  const int64_t rank = c.node().output()->rank();
  const std::string_view first = c.tensor("self") ? "self" : "query";
  c.AlignOperands(rank);
  c.Set(first, c.StackedToRank(first, rank));
  return c.Emit();
}

// Puts the example's number in front of each row of coordinates.
Val WithExampleNumbers(const BatchedCall& c, const Val& coordinates) {
  const int64_t last = coordinates.rank() - 1;
  return Cat({c.builder().Iota(c.size()).WithTrailingAxes(last).Expand(
                  WithSize(coordinates.shape(), last, 1)),
              coordinates.To(DType::kI64)},
             last);
}

Batched BatchTake(BatchedCall& c) {
  const int64_t axis = c.axis(), picked = c.tensor("index").rank();
  if (!c.Varies("index"))
    return c.Stacked("self").Take(axis + 1, c.tensor("index"));
  const Val index = c.Stacked("index");
  if (!c.Varies("self"))
    return c.tensor("self").Take(axis, index).MoveAxis(axis, 0);
  const Val taken =
      c.Stacked("self")
          .MoveAxis(axis + 1, 1)
          .Call("ferry::gather_nd",
                {WithExampleNumbers(c, index.WithTrailingAxes(1))});
  Dims order = taken.AllAxes();
  std::rotate(order.begin() + 1, order.begin() + 1 + picked,
              order.begin() + 1 + picked + axis);
  return taken.Permute(order);
}

Batched BatchGather(BatchedCall& c) {
  if (c.Varies("self")) return BatchAsLeadingAxis(c);
  c.Set("index", MergedInto(c.Stacked("index"), c.axis()));
  return PartedFrom(c, c.EmitTensor(), c.axis());
}

Batched BatchByCoordinates(BatchedCall& c) {
  if (!c.Varies("self") && !c.tensor("values")) {
    c.Set("index", c.Stacked("index"));
  } else {
    c.StackOperands();
    c.Set("index", WithExampleNumbers(c, c.Stacked("index")));
  }
  return c.Emit();
}

// For a layer that has a batch axis of its own, and shared weights.
Batched BatchAsMoreRows(BatchedCall& c) {
  if (c.AnyVaries({"weight", "bias", "mean", "variance", "window"}))
    return std::nullopt;
  for (const char* name : {"self", "source", "grid"})
    c.Edit(name, [&](const Arg&) { return MergedInto(c.Stacked(name), 0); });
  const Arg merged = c.Emit();
  std::vector<Val> results;
  for (const auto& output : c.node().outputs) {
    results.push_back(InShape(c.builder().Result(merged, results.size()),
                              WithAxis(output->shape(), 0, c.size())));
  }
  return results;
}

// With weights for each example, as in an ensemble, the examples become more
// channels, and the groups of a convolution keep them apart.
Batched BatchByChannels(BatchedCall& c) {
  if (Batched rows = BatchAsMoreRows(c)) return rows;
  const std::optional<int64_t> count = c.builder().Simplify(c.size()).AsInt();
  if (!c.arg("groups").is_none() && count.value_or(0) == 0) return std::nullopt;
  c.Edit("groups", [&](const Arg& groups) { return groups.expr() * c.size(); });
  c.Set("self", MergedInto(c.Stacked("self"), 1));
  for (const char* name : {"weight", "bias", "mean", "variance"})
    c.Edit(name, [&](const Arg&) { return MergedInto(c.Stacked(name), 0); });
  return PartedFrom(c, c.EmitTensor(), 1);
}

Val PlusBias(const BatchedCall& c, const Val& x) {
  return c.tensor("bias") ? x + c.Aligned("bias", x.rank() - 1) : x;
}

Batched BatchLinear(BatchedCall& c) {
  if (Batched rows = BatchAsMoreRows(c)) return rows;
  const Val product =
      MatMul(c.Aligned("self", 2), c.Aligned("weight", 2).Transpose(-1, -2));
  return PlusBias(c, product.Expand(c.StackedResultShape()));
}

Batched BatchLayerNorm(BatchedCall& c) {
  c.Set("self", c.Stacked("self"));
  c.ShiftAxes();
  if (!c.AnyVaries({"weight", "bias"})) return c.Emit();
  const Val weight = c.tensor("weight");
  c.Set("weight", c.builder().Full(weight.shape(), 1, weight.dtype()));
  c.Set("bias", {});
  return PlusBias(
      c, c.EmitTensor() * c.Aligned("weight", c.tensor("self").rank()));
}

Batched BatchOnGrid(BatchedCall& c) {
  if (c.AnyVaries({"scale", "zero_point"})) return std::nullopt;
  c.Set("self", c.Stacked("self"));
  c.ShiftAxes();
  for (const char* name : {"scale", "zero_point"}) {
    c.Edit(name, [&](const Arg&) {
      const Val grid = c.tensor(name);
      return grid.rank() == 0 ? grid : grid.Unsqueeze(0);
    });
  }
  return c.Emit();
}

struct BatchingRule {
  std::string_view primitive;  // After `ferry::`.
  Batched (*apply)(BatchedCall&);
};

constexpr BatchingRule kBatchingRules[] = {
    {"antialiased", BatchAsMoreRows},
    {"arg_extreme", BatchAsLeadingAxis},
    {"as_complex", BatchAsLeadingAxis},
    {"as_real", BatchAsLeadingAxis},
    {"attention", BatchStackingFirst},
    {"avg_pool", BatchAsMoreRows},
    {"batch_norm", BatchByChannels},
    {"boundary", BatchAsLeadingAxis},
    {"cast", BatchAsLeadingAxis},
    {"cat", BatchAsLeadingAxis},
    {"clip", BatchClip},
    {"contiguous", BatchAsLeadingAxis},
    {"conv", BatchByChannels},
    {"conv_transpose", BatchByChannels},
    {"copy", BatchAsLeadingAxis},
    {"cumsum", BatchAsLeadingAxis},
    {"dequantize", BatchOnGrid},
    {"dft", BatchAsLeadingAxis},
    {"diagonal", BatchAsLeadingAxis},
    {"expand", BatchExpand},
    {"flip", BatchAsLeadingAxis},
    {"gather", BatchGather},
    {"gather_nd", BatchByCoordinates},
    {"grid_sample", BatchAsMoreRows},
    {"instance_norm", BatchByChannels},
    {"layer_norm", BatchLayerNorm},
    {"linear", BatchLinear},
    {"matmul", BatchByBroadcasting},
    {"max_pool", BatchAsMoreRows},
    {"number", [](BatchedCall& c) -> Batched { return c.Stacked("self"); }},
    {"order", BatchAsLeadingAxis},
    {"pad", BatchPad},
    {"permute", BatchAsLeadingAxis},
    {"prelu", BatchStackingFirst},
    {"quantize", BatchOnGrid},
    {"random", BatchAsLeadingAxis},
    {"reduce", BatchAsLeadingAxis},
    {"resize", BatchAsMoreRows},
    {"scatter", BatchAsLeadingAxis},
    {"scatter_nd", BatchByCoordinates},
    {"select", BatchAsLeadingAxis},
    {"slice", BatchAsLeadingAxis},
    {"softmax", BatchAsLeadingAxis},
    {"split", BatchAsLeadingAxis},
    {"stft", BatchAsMoreRows},
    {"take", BatchTake},
    {"tile", BatchAsLeadingAxis},
    {"triangle", BatchAsLeadingAxis},
    {"view", BatchAsLeadingAxis},
    {"windows", BatchAsLeadingAxis},
    {"write", BatchAsLeadingAxis},
};

}  // namespace

Val Batch::Stacked(const Val& x) const {
  const auto found = tensors.find(x.value());
  return found != tensors.end() ? Val(&x.builder(), found->second)
                                : x.Expand(WithAxis(x.shape(), 0, size));
}

std::optional<Arg> ApplyBatchingRule(Builder& builder, const Batch& batch,
                                     const Node& node) {
  const Operator* row = FindPrimitive(node.op);
  if (row == nullptr) return std::nullopt;
  BatchedCall call(builder, batch, node, row->schema);
  const std::string_view name = node.op.text().substr(node.op.rfind(':') + 1);
  const auto* rule =
      std::ranges::find(kBatchingRules, name, &BatchingRule::primitive);
  if (rule != std::end(kBatchingRules)) return rule->apply(call);
  if (row->family == "Elementwise") return BatchByBroadcasting(call);
  return std::nullopt;
}

}  // namespace ferry::ops
