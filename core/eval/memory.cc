#include "ferry/core/eval/memory.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/core/passes/layout_readers.h"

namespace ferry::eval {
namespace {

HostTensor WithStrides(const HostTensor& tensor, const Dims& strides) {
  Expr extent = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    extent = extent + Expr(tensor.shape()[axis] - 1) * strides[axis];
  const Dims whole = {extent.offset()};
  if (!extent.valid() || !CountElements(whole) ||
      !FitsInMemory(whole, 4 * SizeOf(tensor.dtype())))
    return tensor.Copy();
  const HostTensor target = *HostTensor::View(
      tensor.dtype(), tensor.shape(), strides, 0,
      HostTensor::Uninitialized(tensor.dtype(), whole).bytes());
  const Dims order = MemoryOrder(target);
  Store(target.Permute(order), tensor.Permute(order));
  return target;
}

// Makes the layout's tensor agree with it. `base` is the call's first tensor.
void Conform(Layout& layout, const HostTensor* base) {
  const Cases& cases = layout.cases(ShapeEnv());
  const HostTensor tensor = *layout.tensor.tensor();
  const std::optional<Dims> strides = StaticDims(cases.placement.strides);
  if (cases.kind != Cases::Kind::kKnown || !strides || tensor.numel() == 0 ||
      SizeOf(tensor.dtype()) == 0)
    return;
  const bool shares = base != nullptr && tensor.Overlaps(*base);
  if (layout.is_view && !cases.placement.is_copy) {
    if (layout.may_copy && !shares && base->shape() == tensor.shape())
      layout.tensor = *base;
    return;
  }
  bool agrees = !(layout.is_view && shares);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    agrees &=
        tensor.shape()[axis] == 1 || tensor.strides()[axis] == (*strides)[axis];
  }
  if (!agrees) layout.tensor = WithStrides(tensor, *strides);
}

}  // namespace

Memory::Memory(const Program& program) {
  // Elaboration has put all that depends on strides in other terms.
  if (!program.is_elaborated) uses_ = LayoutUses(program.graph);
  layouts_.SetInputs(program.graph);
}

absl::StatusOr<Arg> Memory::Apply(const Node& node, std::span<const Arg> args,
                                  std::span<const NamedArg> keywords,
                                  Runner run) {
  if (!uses_.Follows(node)) return run(node.op, args, keywords);
  Program scratch;
  ops::Builder builder(scratch);
  builder.set_location(node.location);
  const auto declare = [&](const Arg& leaf) -> Arg {
    if (leaf.tensor() == nullptr) return leaf;
    return scratch.graph.AddParam(Type::Of(*leaf.tensor()));
  };
  std::vector<Arg> typed(args.begin(), args.end());
  std::vector<NamedArg> named(keywords.begin(), keywords.end());
  for (Arg& arg : typed) arg = arg.MapLeaves(declare);
  for (NamedArg& keyword : named) keyword.arg = keyword.arg.MapLeaves(declare);
  const LayoutCall call = {node.op, typed, named,
                           layouts_.OfOperands(node, args, keywords)};
  ResultWithLayouts given;
  if (ReadsLayout(node.op)) {
    absl::Status status;
    given = ReadLayout(builder, ShapeEnv(), call,
                       [&](std::string_view op, std::span<const Arg> operands) {
                         const absl::StatusOr<Arg> result =
                             run(op, operands, {});
                         status.Update(result.status());
                         if (!status.ok()) builder.Fail(status.message());
                         return result.value_or(Arg());
                       });
    FERRY_RETURN_IF_ERROR(status);
    FERRY_RETURN_IF_ERROR(StatusOf(builder));
  } else {
    FERRY_ASSIGN_OR_RETURN(given.result, run(node.op, args, keywords));
    given.layouts = LayoutsOfResults(call, builder.Apply(node.op, typed, named),
                                     given.result);
  }
  size_t next = 0;
  Arg result = given.result.MapLeaves([&](const Arg& leaf) {
    const LayoutPtr layout =
        next < given.layouts.size() ? given.layouts[next++] : nullptr;
    if (layout == nullptr || std::ranges::count(call.operands, layout) > 0)
      return leaf;
    Conform(*layout, call.operands.empty() ? nullptr
                                           : call.operands[0]->tensor.tensor());
    return layout->tensor;
  });
  layouts_.SetResults(node, given.layouts);
  return result;
}

Arg Memory::Record(const Node& node, const Arg& tensor) {
  if (tensor.tensor() == nullptr) return tensor;
  layouts_.Record(node, tensor);
  const LayoutPtr layout = layouts_.Of(node.input(), tensor);
  if (layout->is_view) return tensor;
  Conform(*layout, nullptr);
  return layout->tensor;
}

void Memory::Pass(std::span<Value* const> from, std::span<const Traced> tensors,
                  std::span<const std::unique_ptr<Value>> to) {
  // A loop may swap two values, so all are read before any is set.
  std::vector<LayoutPtr> layouts(to.size());
  for (size_t i = 0; i < std::min({from.size(), tensors.size(), to.size()});
       ++i) {
    if (uses_.Needs(from[i]) && tensors[i].value.tensor() != nullptr)
      layouts[i] = layouts_.Of(from[i], tensors[i].value);
  }
  for (size_t i = 0; i < to.size(); ++i) layouts_.Set(to[i].get(), layouts[i]);
}

}  // namespace ferry::eval
