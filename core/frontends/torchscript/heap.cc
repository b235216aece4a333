#include "ferry/core/frontends/torchscript/heap.h"

#include <algorithm>
#include <utility>

namespace ferry::torchscript {

std::string_view Datum::Describe() const {
  constexpr std::string_view kNames[] = {"None",
                                         "an unset variable",
                                         "an unset variable",
                                         "a number",
                                         "a tensor",
                                         "a string",
                                         "text that is only known at run time",
                                         "a function",
                                         "a list's items",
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
  containers_.push_back({.entries = std::move(entries),
                         .type = std::move(type),
                         .serial = containers_.size()});
  return {.kind = kind, .container = &containers_.back()};
}

Entries& Heap::Edit(Container* container) {
  if (!attempts_.empty() && container->serial < attempts_.back().first_new &&
      !attempts_.back().before.contains(container->serial)) {
    attempts_.back().before[container->serial] = {container,
                                                  container->entries};
    saved_ += std::ssize(container->entries.items);
  }
  return container->entries;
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
