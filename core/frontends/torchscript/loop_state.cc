#include "ferry/core/frontends/torchscript/loop_state.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {

using Kind = Datum::Kind;

Datum LoopState::Place::Read() const {
  if (!index) return {.kind = container->kind, .container = container};
  const std::vector<Datum>& items = container->entries.items;
  return *index < items.size() ? items[*index] : Datum{Kind::kUninitialized};
}

std::vector<Arg> LoopState::Initial() {
  for (Place& place : places_) {
    if (place.form == Form()) place.form = FormOf(machine_, place.Read());
  }
  // Copying one place into a run may freeze what another holds.
  do {
    for (Place& place : places_) {
      if (place.initial) continue;
      place.initial = ToAllLeaves(machine_, place.Read(), place.form);
      for (Container* first : place.initial->containers) {
        place.any_trip.push_back(machine_.New(Kind::kTuple, {}).container);
        if (first == place.container) continue;
        Heap::MayBe(place.any_trip.back(), first);
      }
    }
  } while (WidenAll());
  std::vector<Arg> values;
  for (const Place& place : places_) {
    if (place.initial)
      std::ranges::copy(place.initial->values, std::back_inserter(values));
  }
  return values;
}

std::vector<Form> LoopState::CarriedLeaves() const {
  std::vector<Form> leaves;
  for (const Place& place : places_)
    std::ranges::move(LeavesOf(place.form), std::back_inserter(leaves));
  return leaves;
}

std::vector<Form> LoopState::CollectedLeaves() const {
  std::vector<Form> leaves;
  for (const Collected& each : collected_)
    std::ranges::move(LeavesOf(each.item), std::back_inserter(leaves));
  return leaves;
}

Dims LoopState::CarriedColumns() const {
  const std::vector<Form> leaves = CarriedLeaves();
  Dims columns;
  for (int64_t i = 0; i < std::ssize(leaves); ++i) {
    if (leaves[i].is_column) columns.push_back(i);
  }
  return columns;
}

void LoopState::Fill(std::span<const Arg> carried) {
  Heap& heap = machine_.heap();
  for (const Place& place : places_) {
    const size_t count = LeavesOf(place.form).size();
    std::vector<Container*> made;
    const Datum datum =
        FromLeaves(machine_, place.form, carried.first(count), made);
    carried = carried.subspan(count);
    for (size_t i = place.index ? 0 : 1; i < made.size(); ++i)
      Heap::MayBe(made[i], place.any_trip[i]);
    if (place.index) {
      heap.Edit(place.container).items[*place.index] = datum;
    } else if (datum.container != nullptr) {
      heap.Edit(place.container) = datum.container->entries;
    }
  }
  for (const auto& [serial, restriction] : restricted_)
    heap.Restrict(restriction.first, restriction.second);
}

void LoopState::Enter(std::span<const Arg> carried) {
  Fill(carried);
  for (Collected& each : collected_) {
    each.pending = NewPendingRun(machine_);
    machine_.heap().Edit(each.list).items.push_back(each.pending);
  }
}

bool LoopState::Widen(Place& place) {
  Form form = Merge(machine_, place.form, FormOf(machine_, place.Read()));
  if (!machine_.ok() || form == place.form) return false;
  if (!general_ && form.HasOpenStructure())
    machine_.Unsupported("a loop that changes the structure of its state");
  place = {place.container, place.index, std::move(form)};
  return true;
}

bool LoopState::WidenAll() {
  bool widened = false;
  for (Place& place : places_) widened |= Widen(place);
  return widened && machine_.ok();
}

// Returns whether the next trip may get a container that it was not known to.
bool LoopState::Link(const Place& place, const Leaves& returned) {
  const size_t known = links_.size();
  for (size_t i = place.index ? 0 : 1; i < returned.containers.size(); ++i) {
    if (returned.containers[i] == nullptr) continue;
    Container* own = place.any_trip[i];
    holders_[own->serial] = own;
    for (const auto& [serial, candidate] :
         machine_.heap().Candidates(returned.containers[i])) {
      // Two places may also get one container that the body has made.
      Container* other = serial < first_new_
                             ? candidate
                             : holders_.emplace(serial, own).first->second;
      if (other != own && links_.emplace(own->serial, other->serial).second)
        Heap::MayBe(own, other);
    }
  }
  return links_.size() > known;
}

bool LoopState::CanCollect(Collected& collected, size_t first_inner_symbol) {
  const std::vector<Datum>& items = collected.list->entries.items;
  if (items.size() < 2 || items.end()[-2] != collected.pending ||
      IsRun(items.back())) {
    return false;
  }
  collected.item = FormOf(machine_, items.back());
  const ShapeEnv& sizes = machine_.builder().sizes();
  const auto is_outer = [&](const Expr& size) {
    std::vector<std::string> names;
    CollectSymbols(size, names);
    return size.valid() && std::ranges::all_of(names, [&](const auto& name) {
             return sizes.Find(name) <
                    sizes.symbols().data() + first_inner_symbol;
           });
  };
  const std::vector<Form> leaves = LeavesOf(collected.item);
  return !leaves.empty() && std::ranges::all_of(leaves, [&](const Form& leaf) {
    return std::ranges::all_of(leaf.type.shape, is_outer);
  });
}

std::optional<std::vector<Arg>> LoopState::Leave(size_t first_inner_symbol) {
  std::vector<Container*> uneven;
  for (Collected& each : collected_) {
    if (!CanCollect(each, first_inner_symbol)) uneven.push_back(each.list);
  }
  for (Container* list : uneven) Carry(list, std::nullopt);
  if (!uneven.empty() || WidenAll() || !machine_.ok()) return std::nullopt;
  std::vector<Arg> values;
  bool linked = false;
  for (const Place& place : places_) {
    const Leaves leaves = ToAllLeaves(machine_, place.Read(), place.form);
    std::ranges::copy(leaves.values, std::back_inserter(values));
    linked |= machine_.ok() && Link(place, leaves);
  }
  for (const Collected& each : collected_) {
    std::vector<Datum>& items = machine_.heap().Edit(each.list).items;
    const Leaves leaves = ToAllLeaves(machine_, Datum(items.back()), each.item);
    items.resize(items.size() - 2);
    std::ranges::copy(leaves.values, std::back_inserter(values));
    for (Container* copied : leaves.containers) machine_.heap().Freeze(copied);
  }
  if (WidenAll() || linked || !machine_.ok()) return std::nullopt;
  return values;
}

bool LoopState::IsCarried(const Container* container,
                          std::optional<size_t> index) {
  machine_.CountSteps(std::ssize(places_));
  return std::ranges::any_of(places_, [&](const Place& place) {
    return place.container == container &&
           (!place.index || place.index == index);
  });
}

// Its form is taken when the body has been left.
void LoopState::Carry(Container* container, std::optional<size_t> index) {
  if (!index) {
    if (container->kind != Kind::kList && container->kind != Kind::kDict)
      machine_.Unsupported("a loop at run time that adds an attribute");
    if (!general_)
      machine_.Unsupported("a loop that changes the length of its state");
    std::erase_if(places_,
                  [&](const Place& old) { return old.container == container; });
    std::erase_if(collected_,
                  [&](const Collected& old) { return old.list == container; });
  }
  places_.push_back({container, index});
}

bool LoopState::DiscoverIn(Container* container, const Entries& after) {
  const Entries& before = container->entries;
  bool found = false;
  if (after.state > before.state) {
    auto& known = restricted_[container->serial];
    found = after.state > known.second;
    known = {container, std::max(after.state, known.second)};
  }
  if (after.state == Entries::State::kStale ||
      IsCarried(container, std::nullopt)) {
    return found;
  }
  const bool collected =
      std::ranges::count(collected_, container, &Collected::list) > 0;
  bool moved =
      after.keys != before.keys || after.items.size() < before.items.size();
  for (size_t i = 0;
       i < before.items.size() && !moved && machine_.CountSteps(1); ++i) {
    if (before.items[i] == after.items[i] || IsCarried(container, i)) continue;
    moved = IsRun(before.items[i]) || IsRun(after.items[i]);
    if (!moved) Carry(container, i);
    found = true;
  }
  if (moved) {
    Carry(container, std::nullopt);
  } else if (after.items.size() > before.items.size() && !collected) {
    collected_.push_back({container});
  } else {
    return found;
  }
  return true;
}

bool LoopState::Discover(const Heap::Changes& changes) {
  bool found = false;
  for (const auto& [serial, change] : changes) {
    // Later ones belong to earlier runs of the body.
    if (serial < first_new_)
      found |= DiscoverIn(change.container, change.entries);
  }
  return found;
}

bool LoopState::CarryListsThatWereRead() {
  const auto read = std::ranges::find_if(collected_, [](const Collected& each) {
    return each.pending.container->was_read;
  });
  if (read == collected_.end()) return false;
  Carry(read->list, std::nullopt);
  return true;
}

void LoopState::Finish(std::span<const Arg> carried,
                       std::span<const Arg> collected) {
  Fill(carried);
  for (const Collected& each : collected_) {
    const size_t count = LeavesOf(each.item).size();
    Datum run = NewRun(machine_, each.item, collected.first(count));
    machine_.heap().Edit(each.list).items.push_back(std::move(run));
    collected = collected.subspan(count);
  }
}

}  // namespace ferry::torchscript
