#include "ferry/core/passes/functionalize.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/core/passes/layouts.h"
#include "ferry/core/passes/view_edits.h"

namespace ferry {
namespace {

struct Storage;

// Two storages that may really be one.
struct Doubt {
  Storage* other = nullptr;
  Condition apart{false};  // Where this holds, they are not.
  LocationPtr origin;
};

// The memory behind a tensor and its views.
struct Storage {
  Value* root = nullptr;
  int depth = 0;  // The nesting of the only block that may write to it.
  int version = 0;
  std::vector<Doubt> doubts;
  std::vector<Doubt> maybe_changed;  // The doubts through which writes came.
};

struct Tracked {
  Storage* storage = nullptr;
  Value* base = nullptr;  // What it is a view of.
  Value* current = nullptr;
  int version = 0;  // The storage's, when `current` was computed.
};

class Functionalizer {
 public:
  explicit Functionalizer(Program& program)
      : builder_(program), layouts_(program.sizes) {}

  absl::StatusOr<std::vector<std::string>> Run(Block& graph) {
    for (const auto& input : graph.params) {
      layouts_.AddInput(*input);
      AddRoot(input.get());
    }
    absl::flat_hash_set<const Value*> returned_inputs;
    for (const Value* result : graph.results) {
      if (result->producer == nullptr) returned_inputs.insert(result);
    }
    Rewrite(graph);
    FERRY_RETURN_IF_ERROR(StatusOf(builder_));
    std::vector<std::string> mutated;
    for (const Storage& storage : storages_) {
      const bool state = storage.root->producer == nullptr ||
                         storage.root->constant() != nullptr;
      if (storage.version > 0 && state &&
          !returned_inputs.contains(storage.root))
        mutated.push_back(storage.root->name);
    }
    return mutated;
  }

 private:
  void Rewrite(Block& block) {
    Block* outer = builder_.SwitchTo(&block);
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      builder_.set_location(node->location);
      if (node->Is("ferry::write")) {
        Write(node->input(0), Read(node->input(1)));
        continue;
      }
      Track(*node);
      if (!node->regions.empty()) RewriteRegions(*node);
      node->ReplaceOperands([&](Value* operand) { return Read(operand); });
      block.nodes.push_back(std::move(node));
    }
    for (Value*& result : block.results) result = Read(result);
    builder_.SwitchTo(outer);
  }

  void RewriteRegions(Node& node) {
    // Outer views are brought up to date here, where later nodes can see them.
    ForEachRead(node, [&](Value* value) {
      if (tracked_.contains(value)) Read(value);
    });
    // A result may be the very tensor that a region returns, or that a loop
    // starts from.
    const auto may_be = [&](size_t output, Value* value) {
      AddDoubt(*tracked_[node.output(output)].storage, *tracked_[value].storage,
               Condition(false), node.location);
    };
    const size_t skipped = node.Is(kLoopOp) ? 1 : 0;
    const size_t count =
        node.Is(kLoopOp) ? node.args.size() - 2 : node.outputs.size();
    for (Block& region : node.regions) {
      const ShapeEnv before = builder_.sizes();
      const std::vector<Value*> results = region.results;
      for (const auto& param : region.params) AddRoot(param.get());
      ++depth_;
      Rewrite(region);
      --depth_;
      builder_.sizes().ForgetSince(before);
      for (size_t i = 0; i < count; ++i) may_be(i, results[i + skipped]);
    }
    for (size_t i = 0; node.Is(kLoopOp) && i < count; ++i)
      may_be(i, node.input(i + 2));
  }

  Storage& AddRoot(Value* value) {
    Storage& storage = storages_.emplace_back(Storage{value, depth_});
    tracked_[value] = {.storage = &storage, .current = value};
    return storage;
  }

  static void AddDoubt(Storage& a, Storage& b, const Condition& apart,
                       const LocationPtr& origin) {
    a.doubts.push_back({&b, apart, origin});
    b.doubts.push_back({&a, apart, origin});
  }

  void Track(const Node& node) {
    const std::optional<Condition> copies = layouts_.Add(node);
    Storage* viewed =
        ops::IsView(node) ? tracked_[node.input()].storage : nullptr;
    for (const auto& output : node.outputs) {
      if (viewed != nullptr && !copies) {
        tracked_[output.get()] = {viewed, node.input(), output.get(),
                                  viewed->version};
        continue;
      }
      Storage& storage = AddRoot(output.get());
      if (copies && !builder_.Knows(*copies))
        AddDoubt(storage, *viewed, *copies, node.location);
      if (output->constant() != nullptr && !output->name.empty())
        weights_.push_back(&storage);
    }
  }

  // The views from `value` towards its root, as far as `wanted` holds.
  template <typename Predicate>
  std::vector<Value*> Chain(Value* value, const Predicate& wanted) {
    std::vector<Value*> chain;
    for (; tracked_[value].base != nullptr && wanted(tracked_[value]);
         value = tracked_[value].base) {
      chain.push_back(value);
    }
    return chain;
  }

  Value* Read(Value* value) {
    Storage& storage = *tracked_[value].storage;
    for (const Doubt& doubt : std::exchange(storage.maybe_changed, {})) {
      if (builder_.AssumeIfGuarded(doubt.apart)) continue;
      builder_.Fail(
          {.kind = ops::Failure::Kind::kUnsupported,
           .cause = "this reads a tensor that an in-place operator may or may "
                    "not have changed",
           .remedy = absl::StrCat(
               "It depends on whether two tensors share memory; add .clone()",
               Cite(doubt.origin))});
    }
    const auto stale = Chain(value, [&](const Tracked& view) {
      return view.version != storage.version;
    });
    for (Value* view : std::views::reverse(stale)) {
      Set(view, ViewStep::Of(*view).Replay(
                    builder_.block(), tracked_[tracked_[view].base].current));
    }
    return tracked_[value].current;
  }

  void Set(Value* value, Value* current) {
    Tracked& tracked = tracked_[value];
    tracked.current = current;
    tracked.version = tracked.storage->version;
  }

  void Write(Value* target, Value* values) {
    Storage& storage = *tracked_[target].storage;
    if (Read(target) == values) return;
    const std::vector<Value*> chain =
        Chain(target, [](const Tracked&) { return true; });
    std::vector<std::pair<Value*, ops::Val>> updates = {
        {target, builder_.Result(values)}};
    if (std::ranges::all_of(chain, [](Value* view) {
          return ViewStep::Of(*view).is_invertible();
        })) {
      for (Value* view : chain) {
        Value* base = tracked_[view].base;
        updates.emplace_back(
            base, ViewStep::Of(*view).Undo(builder_.Result(Read(base)),
                                           updates.back().second));
      }
    } else {
      // Viewing the elements' positions in the same way tells where each one
      // goes.
      const ops::Val root = builder_.Result(Read(storage.root));
      Value* places = builder_.Iota(root.numel()).View(root.shape()).value();
      for (Value* view : std::views::reverse(chain)) {
        places = ViewStep::Of(*view).Replay(builder_.block(), places);
        for (const auto& output : places->producer->outputs)
          output->type.dtype = DType::kI64;
      }
      updates = {{storage.root, root.Call("put", {places, values})}};
    }
    SpreadChange(storage);
    ++storage.version;
    for (const auto& [value, current] : updates) Set(value, current.value());
  }

  // Marks every storage that may be the one written.
  void SpreadChange(Storage& written) {
    if (const HostTensor* tensor = written.root->constant();
        tensor && written.version == 0) {
      for (Storage* weight : weights_) {
        if (weight != &written && weight->root->constant()->Overlaps(*tensor)) {
          AddDoubt(written, *weight, Condition(false), nullptr);
        }
      }
    }
    absl::flat_hash_set<Storage*> seen = {&written};
    for (std::vector<Storage*> pending = {&written}; !pending.empty();) {
      const Storage* storage = pending.back();
      pending.pop_back();
      if (storage->depth < depth_) {
        builder_.Unsupported(
            "writing to a tensor from outside a branch or a loop's body");
      }
      for (const Doubt& doubt : storage->doubts) {
        const bool outer = doubt.other->depth < depth_;
        if (outer && builder_.AssumeIfGuarded(doubt.apart)) continue;
        if (!seen.insert(doubt.other).second) continue;
        std::vector<Doubt>& changes = doubt.other->maybe_changed;
        if (changes.empty() || changes.back().apart != doubt.apart)
          changes.push_back(doubt);
        pending.push_back(doubt.other);
      }
    }
  }

  ops::Builder builder_;
  Layouts layouts_;
  int depth_ = 0;
  std::deque<Storage> storages_;
  std::vector<Storage*> weights_;
  absl::node_hash_map<const Value*, Tracked> tracked_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> Functionalize(Program& program) {
  bool writes = false;
  Walk(program.graph,
       [&](const Node& node) { writes |= node.Is("ferry::write"); });
  if (!writes) return std::vector<std::string>();
  return Functionalizer(program).Run(program.graph);
}

}  // namespace ferry
