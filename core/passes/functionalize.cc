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
#include "ferry/core/passes/overlaps.h"
#include "ferry/core/passes/view_edits.h"
#include "ferry/core/passes/view_strides.h"

namespace ferry {
namespace {

struct Storage;

// A storage that may really be the same memory as another.
struct PossibleAlias {
  Storage* other = nullptr;
  LocationPtr origin;
};

// The memory behind a tensor and its views.
struct Storage {
  Value* root = nullptr;
  int depth = 0;  // The nesting of the only block that may write to it.
  int version = 0;
  std::vector<PossibleAlias> aliases;
  std::optional<PossibleAlias> maybe_changed;  // Through which a write came.
};

struct TrackedView {
  bool may_be_copy() const { return is_view.AsBool() != true; }

  Storage* storage = nullptr;
  Value* base = nullptr;  // What it is a view of.
  Value* current = nullptr;
  int version = 0;  // The storage's, when `current` was computed.
  // At other sizes it is a copy of `base`, so the graph chooses when it runs.
  Condition is_view = Condition(true);
};

// Whether all elements are one number, so that the order of writes is moot.
bool IsUniform(const Value* values) {
  const Node* expand = values->DefinedBy("ferry::expand");
  return expand != nullptr && Product(expand->input()->shape()) == 1;
}

// The sizes at which a primitive's results share memory with its first operand,
// or nothing if that is not known. Takes elaboration's note off the node.
std::optional<Condition> WhereSharesMemory(Node& node) {
  if (!MayCopy(node)) return Condition(ops::IsView(node));
  const Arg is_view = node.attr(kIsViewAttribute);
  node.attrs.clear();
  return is_view.is_none() ? std::nullopt : std::optional(is_view.cond());
}

// Of values that are `old` with some elements set to one number: that number,
// and where it is.
struct Fill {
  ops::Val mask, number;
};
std::optional<Fill> AsFill(ops::Builder& b, const Value* values, Value* old) {
  const Node* node = values->producer;
  if (values->DefinedBy("ferry::triangle") && node->input() == old) {
    const ops::Val kept = b.Full(old->shape(), true, DType::kBool)
                              .Call(node->op, {node->arg(1), node->arg(2)});
    return Fill{~kept, b.Tensor(0, old->dtype())};
  }
  if (values->DefinedBy("aten::where") && node->input(2) == old &&
      Product(node->input(1)->shape()) == 1) {
    return Fill{b.Result(node->arg(0)).To(DType::kBool).Expand(old->shape()),
                b.Result(node->arg(1)).View({})};
  }
  return std::nullopt;
}

class Functionalizer {
 public:
  explicit Functionalizer(Program& program) : builder_(program) {}

  absl::StatusOr<std::vector<std::string>> Run(Block& graph) {
    for (const auto& input : graph.params) AddRoot(input.get());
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
  // Values and their new contents, from a write's target towards its root.
  using Updates = std::vector<std::pair<Value*, Value*>>;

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
      AddAlias(*tracked_[node.output(output)].storage, *tracked_[value].storage,
               node.location);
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

  static void AddAlias(Storage& a, Storage& b, const LocationPtr& origin) {
    a.aliases.push_back({&b, origin});
    b.aliases.push_back({&a, origin});
  }

  void Track(Node& node) {
    const std::optional<Condition> is_view = WhereSharesMemory(node);
    Storage* viewed =
        is_view == Condition(false) ? nullptr : tracked_[node.input()].storage;
    for (const auto& output : node.outputs) {
      if (viewed != nullptr && is_view) {
        tracked_[output.get()] = {viewed, node.input(), output.get(),
                                  viewed->version, *is_view};
        continue;
      }
      Storage& storage = AddRoot(output.get());
      if (viewed != nullptr) AddAlias(storage, *viewed, node.location);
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
    if (storage.maybe_changed) {
      builder_.Fail(
          {.kind = ops::Failure::Kind::kUnsupported,
           .cause = "this reads a tensor that an in-place operator may or may "
                    "not have changed",
           .remedy = absl::StrCat(
               "It depends on whether two tensors share memory; add .clone()",
               Cite(storage.maybe_changed->origin))});
    }
    const auto stale = Chain(value, [&](const TrackedView& view) {
      return view.version != storage.version;
    });
    for (Value* view : std::views::reverse(stale)) {
      const TrackedView& tracked = tracked_[view];
      Set(view, Choice(tracked.is_view,
                       ViewStep::Of(*view).Replay(
                           builder_.block(), tracked_[tracked.base].current),
                       tracked.current));
    }
    return tracked_[value].current;
  }

  Value* Choice(const Condition& cond, Value* then, Value* otherwise) {
    if (cond.AsBool() == true) return then;
    return ops::Where(builder_.Tensor(cond, DType::kBool), then, otherwise)
        .value();
  }

  void Set(Value* value, Value* current) {
    TrackedView& tracked = tracked_[value];
    tracked.current = current;
    tracked.version = tracked.storage->version;
  }

  void Write(Value* target, Value* values) {
    Storage& storage = *tracked_[target].storage;
    if (Read(target) == values) return;
    Updates updates = {{target, values}};
    Condition reached;  // The sizes at which the write gets this far.
    while (builder_.ok() && updates.back().first != storage.root) {
      const auto [view, written] = updates.back();
      const TrackedView& tracked = tracked_[view];
      if (!tracked.may_be_copy()) {
        WriteThroughViews(reached, updates);
        continue;
      }
      reached = reached && tracked.is_view;
      const ops::Val base = builder_.Result(Read(tracked.base));
      const ops::Val changed =
          ViewStep::Of(*view).Undo(base, builder_.Result(written));
      updates.emplace_back(
          tracked.base, Choice(tracked.is_view, changed.value(), base.value()));
    }
    SpreadChange(storage);
    ++storage.version;
    for (const auto& [value, current] : updates) {
      if (current != nullptr) Set(value, current);
    }
  }

  // Carries the last update to the root, or to a view that may be a copy.
  void WriteThroughViews(const Condition& reached, Updates& updates) {
    const auto [target, values] = updates.back();
    // Positions cannot be viewed in another type, so such a step is on its own.
    const auto retypes = [&](const TrackedView& view) {
      return view.base->dtype() != view.current->dtype();
    };
    std::vector<Value*> chain =
        retypes(tracked_[target])
            ? std::vector{target}
            : Chain(target, [&](const TrackedView& view) {
                return !view.may_be_copy() && !retypes(view);
              });
    if (std::ranges::all_of(chain, [](Value* view) {
          return ViewStep::Of(*view).is_invertible();
        })) {
      for (Value* view : chain) {
        Value* base = tracked_[view].base;
        const ops::Val changed =
            ViewStep::Of(*view).Undo(builder_.Result(Read(base)),
                                     builder_.Result(updates.back().second));
        updates.emplace_back(base, changed.value());
      }
      return;
    }
    std::ranges::reverse(chain);
    // Viewing the elements' positions in the same way tells where each one
    // goes.
    Value* top = tracked_[chain[0]].base;
    const ops::Val whole = builder_.Result(Read(top));
    Value* places = builder_.Iota(whole.numel()).View(whole.shape()).value();
    for (Value* view : chain) {
      places = ViewStep::Of(*view).Replay(builder_.block(), places);
      for (const auto& output : places->producer->outputs)
        output->type.dtype = DType::kI64;
    }
    if (IsUniform(values) ||
        HasDistinctElements(builder_.sizes(), chain, reached)) {
      updates.emplace_back(top, whole.Call("put", {places, values}).value());
    } else if (const auto fill = AsFill(builder_, values, Read(target))) {
      // The elements that stay go to a spare place. They may yet be filled
      // through another index, so the view must be computed again.
      const ops::Val number = fill->number;
      updates.back().second = nullptr;
      updates.emplace_back(
          top, ops::Cat({whole.Flatten(), number.View({1})}, 0)
                   .Call("put", {ops::Where(fill->mask, places, whole.numel()),
                                 number.Expand(places->shape())})
                   .Slice(0, 0, whole.numel())
                   .View(whole.shape())
                   .value());
    } else {
      builder_.Fail(
          {.kind = ops::Failure::Kind::kUnsupported,
           .cause = "this writes to a view whose elements may overlap in "
                    "memory, so PyTorch does not define the result",
           .remedy = "Add .clone() after the unfold, expand or as_strided."});
    }
  }

  // Marks every storage that may be the one written.
  void SpreadChange(Storage& written) {
    if (const HostTensor* tensor = written.root->constant();
        tensor && written.version == 0) {
      for (Storage* weight : weights_) {
        if (weight != &written && weight->root->constant()->Overlaps(*tensor)) {
          AddAlias(written, *weight, nullptr);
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
      for (const PossibleAlias& alias : storage->aliases) {
        if (!seen.insert(alias.other).second) continue;
        alias.other->maybe_changed = alias;
        pending.push_back(alias.other);
      }
    }
  }

  ops::Builder builder_;
  int depth_ = 0;
  std::deque<Storage> storages_;
  std::vector<Storage*> weights_;
  absl::node_hash_map<const Value*, TrackedView> tracked_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> Functionalize(Program& program) {
  bool writes = false;
  Walk(program.graph,
       [&](const Node& node) { writes |= node.Is("ferry::write"); });
  if (writes) return Functionalizer(program).Run(program.graph);
  Walk(program.graph, [](Node& node) {
    if (MayCopy(node)) node.attrs.clear();
  });
  return std::vector<std::string>();
}

}  // namespace ferry
