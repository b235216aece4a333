#include "ferry/core/frontends/writes/shared_memory.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

// Whether the sets have a value in common, or weights that overlap.
bool Overlap(const ValueSet& a, const ValueSet& b) {
  return Intersect(a, b) || std::ranges::any_of(a, [&](const Value* x) {
           return x->constant() && std::ranges::any_of(b, [&](const Value* y) {
                    return y->constant() &&
                           x->constant()->Overlaps(*y->constant());
                  });
         });
}

}  // namespace

// A read or a write. Times count the nodes in the order in which they end.
struct SharedMemory::Access {
  const Value* value = nullptr;
  LocationPtr location;
  size_t time = 0;
  // When the outermost loop around it starts: a later trip comes after it.
  size_t loop_time = 0;
};

SharedMemory::SharedMemory(const Block& graph, const ValueEdges& copies)
    : graph_(graph) {
  Walk(graph, [&](const Node& node) {
    if (!node.regions.empty()) return AddRegions(node);
    for (const auto& output : node.outputs) {
      if (const auto copy = copies.find(output.get()); copy != copies.end()) {
        sources_[output.get()] = copy->second;
        copies_.insert(output.get());
      } else if (const Value* base = BaseOf(*output)) {
        sources_[output.get()] = {base};
      }
    }
  });
}

void SharedMemory::AddRegions(const Node& node) {
  const bool loop = node.Is(kLoopOp);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    std::vector<const Value*>& sources = sources_[node.output(i)];
    for (const Block& region : node.regions)
      sources.push_back(region.results[loop ? i + 1 : i]);
    if (!loop) continue;
    if (i + 2 >= node.args.size()) {
      copies_.insert(node.output(i));
      continue;
    }
    final_values_[node.regions[0].params[i + 1].get()] = node.output(i);
    if (node.input(i + 2) != nullptr) sources.push_back(node.input(i + 2));
  }
}

ValueSet SharedMemory::Search(const Value* from, const Value* stop) const {
  ValueSet found;
  absl::flat_hash_set<const Node*> entered;
  for (std::vector<const Value*> pending = {from}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == stop || !found.insert(value).second) continue;
    entered.insert(value->producer);
    if (const auto last = final_values_.find(value);
        last != final_values_.end() &&
        entered.contains(last->second->producer)) {
      pending.push_back(last->second);
    }
    if (const auto next = sources_.find(value); next != sources_.end())
      pending.insert(pending.end(), next->second.begin(), next->second.end());
  }
  return found;
}

const ValueSet& SharedMemory::Origins(const Value* value) {
  ValueSet& origins = origins_[value];
  if (origins.empty()) origins = Search(value);
  return origins;
}

bool SharedMemory::MayShare(const Value* a, const Value* b) {
  return Overlap(Origins(a), Origins(b));
}

bool SharedMemory::MayHoldCopy(const Value* value) {
  return Intersect(Origins(value), copies_);
}

// They cannot if each trip collects memory that it has allocated itself.
bool SharedMemory::ItemsMayOverlap(const Value& copy) {
  // The clone that makes a column may have one tensor in it twice.
  if (!copy.DefinedBy(kLoopOp)) return copy.DefinedBy("aten::clone") != nullptr;
  const ValueSet inside = DefinedIn(copy.producer->regions[0]);
  return std::ranges::any_of(Origins(&copy), [&](const Value* origin) {
    return origin != &copy && !inside.contains(origin);
  });
}

absl::Status SharedMemory::CheckCopy(const Value& copy, size_t made,
                                     const std::vector<Access>& writes,
                                     const std::vector<Access>& reads) {
  const auto is_copy = [&](const Value* value) {
    return Origins(value).contains(&copy);
  };
  const auto is_original = [&](const Value* value) {
    return Overlap(is_copy(value) ? Search(value, &copy) : Origins(value),
                   Origins(&copy));
  };
  // Of the writes to each side, the first is seen by the most reads.
  const Access *to_original = nullptr, *to_copy = nullptr;
  for (const Access& write : writes) {
    if (write.time <= made) continue;
    if (to_original == nullptr && is_original(write.value))
      to_original = &write;
    if (to_copy == nullptr && is_copy(write.value)) to_copy = &write;
  }
  if (to_original == nullptr && to_copy == nullptr) return absl::OkStatus();
  const bool overlap = ItemsMayOverlap(copy);
  for (const Access& read : reads) {
    const auto follows = [&](const Access* write) {
      return write != nullptr && read.time > write->loop_time;
    };
    const Access* missed = nullptr;
    if (follows(to_original) && is_copy(read.value)) missed = to_original;
    if (follows(to_copy) &&
        (is_original(read.value) || (overlap && is_copy(read.value)))) {
      missed = to_copy;
    }
    if (missed == nullptr) continue;
    return absl::UnimplementedError(absl::StrCat(
        "a write to memory that two tensors may share is not supported, as "
        "the export holds one of them as a copy",
        Cite(missed->location), "\n  The copy is made here; add .clone()",
        Cite(copy.producer->location)));
  }
  return absl::OkStatus();
}

absl::Status SharedMemory::CheckWritesToCopies() {
  if (copies_.empty()) return absl::OkStatus();
  std::vector<Access> writes, reads;
  std::vector<std::pair<const Value*, size_t>> made;
  size_t time = 0;
  const std::function<void(const Block&, std::optional<size_t>)> visit =
      [&](const Block& block, std::optional<size_t> loop_time) {
        for (const auto& node : block.nodes) {
          const bool outermost = !loop_time && node->Is(kLoopOp);
          for (const Block& region : node->regions)
            visit(region, outermost ? time : loop_time);
          ++time;
          if (!node->Is("aten::size") && !node->Is("aten::numel")) {
            node->ForEachOperand([&](const Value* operand) {
              reads.push_back({operand, node->location, time});
            });
          }
          if (IsWrite(node->op) && node->input() != nullptr) {
            writes.push_back({node->input(), node->location, time,
                              loop_time.value_or(time)});
          }
          for (const auto& output : node->outputs) {
            if (copies_.contains(output.get()))
              made.emplace_back(output.get(), time);
          }
        }
        ++time;
        for (const Value* result : block.results)
          reads.push_back({result, nullptr, time});
      };
  visit(graph_, std::nullopt);
  for (const auto& [copy, when] : made)
    FERRY_RETURN_IF_ERROR(CheckCopy(*copy, when, writes, reads));
  return absl::OkStatus();
}

}  // namespace ferry
