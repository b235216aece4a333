#include "ferry/core/ops/vmap.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/ops/batching_rules.h"
#include "ferry/core/ops/control_flow.h"

namespace ferry::ops {
namespace {

// As in PyTorch.
constexpr size_t kMaxNesting = 64;

void WalkFrom(Node& node, const std::function<void(Node&)>& visit) {
  visit(node);
  for (const Block& region : node.regions) Walk(region, visit);
}

bool Draws(Node& node) {
  bool draws = false;
  WalkFrom(node, [&](const Node& each) { draws |= each.Is("ferry::random"); });
  return draws;
}

// Moves the primitives of one example into the builder's block. Those that are
// the same for all examples stay as they are.
class Batcher {
 public:
  Batcher(Builder& builder, std::string_view op, Expr size, bool draws_differ)
      : builder_(builder),
        op_(op),
        draws_differ_(draws_differ),
        old_sizes_(builder.sizes().symbols().size()),
        batch_{.size = std::move(size)} {}

  Value* AddInput(Block& example, const Val& input) {
    builder_.RequireEqual(SubShape(input.shape(), 0, 1), {batch_.size},
                          "vmap's inputs differ in the mapped axis");
    Value* param =
        example.AddParam({input.dtype(), SubShape(input.shape(), 1)});
    batch_.tensors[param] = input.value();
    return param;
  }

  void Run(Block& example) {
    for (std::unique_ptr<Node>& node : example.nodes) {
      if (!builder_.ok()) return;
      bool varies = draws_differ_ && Draws(*node);
      ForEachRead(*node, [&](const Value* value) { varies |= Varies(value); });
      if (varies) {
        AddVarying(node);
      } else {
        builder_.block().nodes.push_back(std::move(node));
      }
    }
  }

  Arg Stacked(const Arg& result) const {
    Value* value = result.value();
    if (value == nullptr || !builder_.ok()) return result;
    if (value->type.number) {
      if (Varies(value)) Refuse("a number that depends on the example");
      return result;
    }
    const Val stacked = batch_.Stacked({&builder_, value});
    // x.new_zeros(3) reads nothing of x, yet each example may write its own.
    return Varies(value) ? stacked
                         : stacked.Call("ferry::copy", {"contiguous"});
  }

 private:
  bool Varies(const Value* value) const {
    return batch_.tensors.contains(value);
  }

  void Refuse(std::string_view what) const {
    builder_.Fail(
        {.kind = Failure::Kind::kUnsupported,
         .cause =
             absl::StrCat(op_, ": inside vmap, ", what, " is not supported"),
         .remedy = "Call run_decompositions() before saving the program, which "
                   "removes the vmap."});
  }

  void AddVarying(std::unique_ptr<Node>& owned) {
    const Node& node = *owned;
    if (node.Is("ferry::write") && !Varies(node.input()))
      Refuse("writing each example's values to one shared tensor");
    const std::optional<Arg> batched =
        ApplyBatchingRule(builder_, batch_, node);
    const Arg results = batched ? *batched : Arg(ExampleByExample(owned));
    for (size_t i = 0; i < node.outputs.size(); ++i)
      batch_.tensors[node.output(i)] = builder_.Result(results, i).value();
  }

  // Whether the node makes a size from data, which examples would not share.
  bool MakesSize(const Node& node) const {
    std::vector<std::string> given, made;
    ForEachRead(node, [&](const Value* value) {
      if (!Varies(value)) return;
      for (const Expr& size : value->shape()) CollectSymbols(size, given);
    });
    for (const auto& output : node.outputs) {
      for (const Expr& size : output->shape()) CollectSymbols(size, made);
    }
    const auto& symbols = builder_.sizes().symbols();
    return node.Is("ferry::define") ||
           std::any_of(symbols.begin() + old_sizes_, symbols.end(),
                       [&](const SymbolInfo& symbol) {
                         return std::ranges::count(made, symbol.name) > 0 &&
                                std::ranges::count(given, symbol.name) == 0;
                       });
  }

  // A loop over the examples, for a primitive without a rule, or control flow.
  std::vector<Arg> ExampleByExample(std::unique_ptr<Node>& owned) {
    Node& node = *owned;
    if (MakesSize(node)) Refuse("a size that depends on the example");
    // A loop's results are copies, so later writes would be lost.
    if (IsView(node)) Refuse("a view by strides");
    if (!draws_differ_ && Draws(node)) Refuse("sharing these random numbers");
    // With nothing carried, the body is built only once.
    return Loop(builder_, batch_.size, {}, {}, [&](const auto& params) {
      absl::flat_hash_map<const Value*, Value*> slices;
      const auto slice = [&](Value* value) {
        if (!Varies(value)) return value;
        Value*& known = slices[value];
        if (known == nullptr) {
          known = builder_.Call("select", {batch_.tensors[value], 0, params[0]})
                      .value();
        }
        return known;
      };
      WalkFrom(node, [&](Node& each) {
        each.ReplaceOperands(slice);
        for (Block& region : each.regions)
          std::ranges::transform(region.results, region.results.begin(), slice);
      });
      builder_.block().nodes.push_back(std::move(owned));
      std::vector<Arg> results = {true};
      for (const auto& output : node.outputs) results.emplace_back(&*output);
      return results;
    });
  }

  Builder& builder_;
  std::string_view op_;
  bool draws_differ_;
  size_t old_sizes_;
  Batch batch_;
};

}  // namespace

Arg ApplyVmapped(Builder& builder, std::string_view op,
                 std::span<const Arg> args,
                 std::span<const NamedArg> keywords) {
  const std::span<const Arg> levels = keywords.back().arg.items();
  if (levels.empty() || levels.size() > kMaxNesting ||
      levels[0].items().size() != 3 ||
      levels[0].items()[0].kind() != Arg::Kind::kInt) {
    return builder.Fail(absl::StrCat(op, ": its vmap is malformed"));
  }
  const std::span<const Arg> outermost = levels[0].items();
  const Dims mapped = outermost[2].ints();
  Batcher batcher(builder, op, outermost[0].expr(), outermost[1].AsInt() == 1);
  Block example;
  int64_t leaves = 0;
  const auto of_one_example = [&](const Arg& leaf) -> Arg {
    if (!std::ranges::binary_search(mapped, leaves++)) return leaf;
    return batcher.AddInput(example, builder.Result(leaf));
  };
  std::vector<Arg> inner_args;
  std::vector<NamedArg> inner_keywords;
  inner_args.reserve(args.size());
  inner_keywords.reserve(keywords.size());
  for (const Arg& arg : args)
    inner_args.push_back(arg.MapLeaves(of_one_example));
  for (const auto& [name, arg] : keywords.first(keywords.size() - 1))
    inner_keywords.push_back({name, arg.MapLeaves(of_one_example)});
  if (levels.size() > 1) {
    inner_keywords.push_back({std::string(kVmapKeyword),
                              std::vector(levels.begin() + 1, levels.end())});
  }
  Block* outer = builder.SwitchTo(&example);
  const Arg results = builder.Apply(op, inner_args, inner_keywords);
  builder.SwitchTo(outer);
  batcher.Run(example);
  const Arg stacked =
      results.MapLeaves([&](const Arg& leaf) { return batcher.Stacked(leaf); });
  return builder.ok() ? stacked : builder.Placeholder();
}

}  // namespace ferry::ops
