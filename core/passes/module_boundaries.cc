#include "ferry/core/passes/module_boundaries.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/lists.h"

namespace ferry {
namespace {

bool IsIn(const Node& node, const std::string& path) {
  if (node.location == nullptr) return false;
  const std::string& module = node.location->module;
  return module == path || module.starts_with(path + ".");
}

// `recorded` as far as it is `known`, then the rest of `found`.
std::vector<Value*> InOrder(const std::vector<Value*>& recorded,
                            const std::vector<Value*>& found,
                            const std::function<bool(const Value*)>& known) {
  std::vector<Value*> values;
  for (Value* value : recorded) {
    if (known(value)) AddOnce(value, values);
  }
  for (Value* value : found) AddOnce(value, values);
  return values;
}

Arg Mark(ops::Builder& builder, const Arg& meaning, const std::string& path,
         size_t call, bool input, size_t index) {
  if (meaning.value() == nullptr || meaning.value()->type.number)
    return meaning;
  return builder.Call("ferry::boundary", {meaning, path, call, input, index});
}

}  // namespace

ModuleBoundaries::ModuleBoundaries(const Program& source,
                                   std::span<const std::string> paths)
    : source_(source) {
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    const size_t before = calls_.size();
    FindCalls(source.graph, path);
    if (calls_.size() == before) missing_.push_back(path);
  }
}

void ModuleBoundaries::FindCalls(const Block& block, const std::string& path) {
  const auto& nodes = block.nodes;
  // Where two calls follow each other, only the source's record parts them.
  const auto ends_call = [&](const Node& node) {
    return std::ranges::any_of(source_.calls, [&](const ModuleCall& call) {
      return call.path == path && call.outputs.size() == 1 &&
             call.outputs[0]->producer == &node;
    });
  };
  for (size_t begin = 0; begin < nodes.size(); ++begin) {
    if (nodes[begin]->Is(kConstantOp)) continue;
    if (!IsIn(*nodes[begin], path)) {
      for (const Block& region : nodes[begin]->regions) FindCalls(region, path);
      continue;
    }
    size_t last = begin;
    for (size_t i = begin + 1; i < nodes.size() && !ends_call(*nodes[last]);
         ++i) {
      if (nodes[i]->Is(kConstantOp)) continue;
      if (!IsIn(*nodes[i], path)) break;
      last = i;
    }
    AddCall(block, path, begin, last + 1);
    begin = last;
  }
}

void ModuleBoundaries::AddCall(const Block& block, const std::string& path,
                               size_t begin, size_t end) {
  absl::flat_hash_set<const Value*> inside;
  const auto define = [&](const Node& node) {
    for (const auto& output : node.outputs) inside.insert(output.get());
    for (const Block& region : node.regions) {
      for (const auto& param : region.params) inside.insert(param.get());
    }
  };
  const auto outside = [&](const Value* value) {
    return !inside.contains(value);
  };
  const auto computed = [&](const Value* value) {
    return inside.contains(value) && value->constant() == nullptr;
  };
  std::vector<Value*> inputs, outputs;
  for (size_t i = begin; i < end; ++i) {
    define(*block.nodes[i]);
    for (const Block& region : block.nodes[i]->regions) Walk(region, define);
    ForEachRead(*block.nodes[i], [&](Value* value) {
      if (outside(value) && value->constant() == nullptr)
        AddOnce(value, inputs);
    });
  }
  const auto leave = [&](Value* value) {
    if (computed(value)) AddOnce(value, outputs);
  };
  for (size_t i = end; i < block.nodes.size(); ++i)
    ForEachRead(*block.nodes[i], leave);
  std::ranges::for_each(block.results, leave);

  for (const ModuleCall& call : source_.calls) {
    if (call.path != path || std::ranges::none_of(call.outputs, computed))
      continue;
    inputs = InOrder(call.inputs, inputs, outside);
    outputs = InOrder(call.outputs, outputs, computed);
    break;
  }
  calls_.push_back({{path, inputs, outputs},
                    block.nodes[begin].get(),
                    block.nodes[end - 1].get()});
}

void ModuleBoundaries::Before(const Node& node, ops::Builder& builder,
                              Meanings& meanings) {
  for (size_t id = 0; id < calls_.size(); ++id) {
    Call& call = calls_[id];
    if (call.first != &node) continue;
    call.outer.clear();
    for (const Value* input : call.signature.inputs) {
      call.outer.push_back(meanings[input]);
      meanings[input] = Mark(builder, call.outer.back(), call.signature.path,
                             id, true, call.outer.size() - 1);
    }
  }
}

void ModuleBoundaries::After(const Node& node, ops::Builder& builder,
                             Meanings& meanings) {
  for (size_t id = calls_.size(); id-- > 0;) {
    const auto& [signature, first, last, outer] = calls_[id];
    if (last != &node) continue;
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      Arg& meaning = meanings[signature.outputs[i]];
      meaning = Mark(builder, meaning, signature.path, id, false, i);
    }
    for (size_t i = 0; i < outer.size(); ++i)
      meanings[signature.inputs[i]] = outer[i];
  }
}

absl::Status ModuleBoundaries::CheckAllFound() const {
  if (missing_.empty()) return absl::OkStatus();
  constexpr size_t kShown = 20;
  std::vector<std::string> modules;
  Walk(source_.graph, [&](const Node& node) {
    if (node.location && !node.location->module.empty() &&
        modules.size() < kShown &&
        std::ranges::count(modules, node.location->module) == 0) {
      modules.push_back(node.location->module);
    }
  });
  return absl::NotFoundError(absl::StrCat(
      "the model calls no module '", absl::StrJoin(missing_, "', '"), "'",
      modules.empty() ? "" : "\n  Some that it calls: ",
      absl::StrJoin(modules, ", ")));
}

}  // namespace ferry
