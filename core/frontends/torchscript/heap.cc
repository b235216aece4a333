#include "ferry/core/frontends/torchscript/heap.h"

#include <algorithm>
#include <utility>

namespace ferry::torchscript {

std::string_view Datum::Describe() const {
  constexpr std::string_view kNames[] = {
      "None",
      "an unset variable",
      "an unset variable",
      "a number",
      "a tensor",
      "a string",
      "text that is only known at run time",
      "a function",
      "a list's items",
      "a value whose type depends on the path",
      "a container that may have changed",
      "a tuple",
      "a list",
      "a dict",
      "an object",
      "a quantized tensor"};
  return is_nested() ? "a nested tensor" : kNames[static_cast<int>(kind)];
}

bool Datum::is_nested() const {
  return kind == Kind::kObject && container->type == kNestedTensorType;
}

Datum Datum::codes() const {
  return is_quantized() ? container->entries.items[0] : Datum();
}

int64_t KeyIndex::Find(const std::vector<Datum>& keys, std::string_view name) {
  for (; indexed_ < keys.size(); ++indexed_) {
    if (keys[indexed_].kind == Datum::Kind::kString)
      positions_.try_emplace(keys[indexed_].arg.text(), indexed_);
  }
  const auto found = positions_.find(name);
  return found == positions_.end() ? -1 : found->second;
}

int64_t Entries::Find(const Datum& key) const {
  constexpr size_t kFewKeys = 32;
  if (key.kind == Datum::Kind::kString && keys.size() > kFewKeys)
    return index.Find(keys, key.arg.text());
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? -1 : found - keys.begin();
}

void Entries::Set(const Datum& key, Datum value) {
  if (const int64_t index = Find(key); index >= 0) {
    items[index] = std::move(value);
    return;
  }
  keys.push_back(key);
  items.push_back(std::move(value));
}

void Entries::Erase(int64_t at) {
  keys.erase(keys.begin() + at);
  items.erase(items.begin() + at);
  index = {};
}

Datum Heap::New(Datum::Kind kind, Entries entries, std::string type) {
  containers_.push_back({.kind = kind,
                         .entries = std::move(entries),
                         .type = std::move(type),
                         .serial = containers_.size()});
  return {.kind = kind, .container = &containers_.back()};
}

Entries& Heap::Edit(Container* container) {
  if (!attempts_.empty() && container->serial < attempts_.back().first_new &&
      !attempts_.back().before.contains(container->serial)) {
    attempts_.back().before[container->serial] = {container,
                                                  container->entries};
    work_ += std::ssize(container->entries.items);
  }
  return container->entries;
}

void Heap::MayBe(Container* copy, Container* original) {
  if (copy == nullptr || original == nullptr) return;
  copy->may_be.push_back(original);
  original->may_have_become.push_back(copy);
}

std::map<size_t, Container*> Heap::Closure(
    std::map<size_t, Container*> found,
    std::vector<Container*> Container::* edges) {
  std::vector<Container*> pending;
  pending.reserve(found.size());
  for (const auto& [serial, container] : found) pending.push_back(container);
  while (!pending.empty()) {
    const std::vector<Container*>& next = pending.back()->*edges;
    pending.pop_back();
    work_ += std::ssize(next);
    for (Container* container : next) {
      if (found.emplace(container->serial, container).second)
        pending.push_back(container);
    }
  }
  return found;
}

std::map<size_t, Container*> Heap::Candidates(Container* container) {
  return Closure({{container->serial, container}}, &Container::may_be);
}

std::map<size_t, Container*> Heap::PossibleAliases(Container* container) {
  return Closure(Candidates(container), &Container::may_have_become);
}

bool Heap::MayBeSame(const Datum& a, const Datum& b) {
  if (a.container == nullptr || b.container == nullptr || a == b) return false;
  const auto is_copied = [](const Datum& datum) {
    return datum.container->entries.state == Entries::State::kFrozen;
  };
  return (is_copied(a) && is_copied(b)) ||
         PossibleAliases(a.container).contains(b.container->serial);
}

void Heap::Restrict(Container* container, Entries::State state) {
  if (container->entries.state < state) Edit(container).state = state;
}

void Heap::Freeze(Container* container) {
  if (container == nullptr) return;
  for (const auto& [serial, alias] : PossibleAliases(container))
    Restrict(alias, Entries::State::kFrozen);
}

Heap::Changes Heap::Undo() {
  Changes changes = std::move(attempts_.back().before);
  attempts_.pop_back();
  for (auto& [serial, change] : changes) {
    std::swap(change.container->entries, change.entries);
  }
  return changes;
}

void Heap::Redo(const Changes& changes) {
  for (const auto& [serial, change] : changes) {
    Edit(change.container) = change.entries;
  }
}

}  // namespace ferry::torchscript
