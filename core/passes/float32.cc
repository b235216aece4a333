#include "ferry/core/passes/float32.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

// The values whose memory some node may write, directly or through a view.
absl::flat_hash_set<const Value*> WrittenValues(const Block& graph) {
  absl::flat_hash_map<const Value*, const Value*> bases;
  absl::flat_hash_set<const Value*> written;
  Walk(graph, [&](const Node& node) {
    const ops::Overloads overloads = ops::FindOperator(node.op);
    const bool views = std::ranges::any_of(
        overloads.rows, [](const auto* row) { return row->def->is_view; });
    if (!views && !overloads.in_place) return;
    const Arg& self = node.args.empty() && !node.attrs.empty()
                          ? node.attrs[0].arg
                          : node.arg(0);
    self.ForEachLeaf([&](const Arg& leaf) {
      const auto found = bases.find(leaf.value());
      const Value* base = found != bases.end() ? found->second : leaf.value();
      if (overloads.in_place) written.insert(base);
      for (const auto& output : node.outputs) bases[output.get()] = base;
    });
  });
  return written;
}

class Float32Converter {
 public:
  Float32Converter(bool narrows, const Block& graph)
      : narrows_(narrows), written_(WrittenValues(graph)) {}

  bool Converts(DType dtype) const {
    return IsHalf(dtype) || (narrows_ && dtype == DType::kF64);
  }

  void Run(Block& block) const {
    for (const auto& param : block.params) Retype(*param);
    for (std::unique_ptr<Node>& owned : std::exchange(block.nodes, {})) {
      Node& node = *block.nodes.emplace_back(std::move(owned));
      for (Block& region : node.regions) Run(region);
      const HostTensor* weight =
          node.Is(kConstantOp) ? node.arg(0).tensor() : nullptr;
      // A buffer must stay a constant, for its changes to be seen as such.
      if (weight != nullptr && IsHalf(weight->dtype()) &&
          !written_.contains(node.output())) {
        WidenAfter(node, block);
        continue;
      }
      for (Arg& arg : node.args) arg = Converted(arg);
      for (auto& [name, arg] : node.attrs) arg = Converted(arg);
      for (const auto& output : node.outputs) Retype(*output);
    }
  }

 private:
  // A Python float is f64 in every model.
  void Retype(Value& value) const {
    if (Converts(value.dtype()) && !value.type.number)
      value.type.dtype = DType::kF32;
  }

  Arg Converted(const Arg& arg) const {
    return arg.MapLeaves([&](const Arg& leaf) -> Arg {
      if (Converts(leaf.dtype())) return DType::kF32;
      const HostTensor* tensor = leaf.tensor();
      return tensor != nullptr && Converts(tensor->dtype())
                 ? tensor->Cast(DType::kF32)
                 : leaf;
    });
  }

  // The value keeps its address, so its uses need no change.
  static void WidenAfter(Node& constant, Block& block) {
    std::unique_ptr<Value> wide = std::exchange(
        constant.outputs[0], std::make_unique<Value>(*constant.output()));
    Node* cast = block.Append("aten::to", {constant.output(), DType::kF32}, {});
    *wide = {.type = {DType::kF32, wide->shape()}, .producer = cast};
    cast->outputs.push_back(std::move(wide));
  }

  bool narrows_;
  absl::flat_hash_set<const Value*> written_;
};

}  // namespace

bool IsFloat64Model(const Program& source) {
  bool has_f64 = false;
  Walk(source.graph, [&](const Node& node) {
    has_f64 |= node.Is(kConstantOp) && node.output()->dtype() == DType::kF64 &&
               node.output()->rank() > 0;
  });
  for (const auto& input : source.graph.params) {
    if (input->dtype() == DType::kF32) return false;
    has_f64 |= input->dtype() == DType::kF64 && !input->type.number;
  }
  return has_f64;
}

void ConvertToFloat32(bool narrows, Program& source) {
  const Float32Converter converter(narrows, source.graph);
  converter.Run(source.graph);
  source.widens_weights = true;
  for (size_t i = 0; i < source.examples.size(); ++i) {
    HostTensor& example = source.examples[i];
    if (converter.Converts(example.dtype()))
      example = example.Cast(source.graph.params[i]->dtype());
  }
}

}  // namespace ferry
