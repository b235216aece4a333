#include "ferry/core/frontends/torchscript/assumptions.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"

namespace ferry::torchscript {
namespace {

void AssumeRank(Machine& machine, const Datum& tensor, const Datum& given) {
  const int rank = machine.builder().TypeOf(tensor.arg).rank();
  const Arg axes =
      given.is_none() ? Arg(AxisRange(0, rank)) : machine.ToArg(given);
  axes.ForEachLeaf([&](const Arg& axis) {
    const Arg size = machine.Emit("aten::size", {tensor.arg, axis});
    const Arg single = machine.Emit("python::eq", {size, 1});
    if (!single.AsInt() && !machine.ExampleOf(single))
      machine.Unsupported(
          "squeezing an axis whose size is only known at run time");
    machine.Fixed(Datum::Number(single));
  });
}

}  // namespace

Arg PartsOfSize(Machine& machine, const Arg& size, const Arg& step) {
  const Arg positive = machine.Emit("python::sym_max", {step, 1});
  const Arg last = machine.Emit("python::sub", {size, 1});
  return machine.Emit("python::add",
                      {machine.Emit("python::floordiv", {last, positive}), 1});
}

void AssumeFormOfResult(Machine& machine, std::string_view op,
                        const Arguments& args) {
  if (!machine.recorder().in_region() || !args[0].is_tensor() ||
      !absl::ConsumePrefix(&op, "aten::") ||
      machine.builder().TypeOf(args[0].arg).rank() == 0) {
    return;
  }
  if (op == "squeeze" || op == "squeeze_")
    return AssumeRank(machine, args[0], args[1]);
  absl::ConsumePrefix(&op, "unsafe_");
  const bool splits = (op == "split" || op == "chunk") && args[1].is_number();
  // Code that unpacks the parts raises for any other number of them.
  if ((!splits && op != "unbind") || args.unpacked) return;
  const Datum& axis = args[splits ? 2 : 1];
  const Arg size = machine.Emit(
      "aten::size", {args[0].arg, axis.is_none() ? Arg(0) : axis.arg});
  Arg step = splits ? args[1].arg : Arg(1);
  if (op == "chunk") step = PartsOfSize(machine, size, step);
  machine.Fixed(Datum::Number(PartsOfSize(machine, size, step)));
}

void HoistAssumptions(SourceBuilder& builder) {
  Block& graph = builder.program().graph;
  const auto hoist = [&](const Node& node) {
    if (!node.Is(kAssumeOp)) return;
    const Arg condition = builder.Inferred(node.arg(0)).value_or(Arg());
    if (condition.kind() != Arg::Kind::kBool || condition.AsInt()) return;
    const bool on_inputs = std::ranges::all_of(
        condition.cond().Symbols(), [&](const std::string& name) {
          return builder.program().sizes.Find(name) != nullptr;
        });
    if (on_inputs)
      graph.Append(kAssumeOp, {condition, node.arg(1)}, {}, node.location);
  };
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    for (const Block& region : node->regions) Walk(region, hoist);
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace ferry::torchscript
