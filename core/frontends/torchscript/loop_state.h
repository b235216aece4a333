#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOP_STATE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOP_STATE_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "ferry/core/frontends/torchscript/leaves.h"

namespace ferry::torchscript {

// What the body of a loop is known to change, and the forms that this takes.
// It only grows. The methods that return a flag say whether it did, in which
// case the body has to be run again.
class LoopState {
 public:
  // Unless `general`, it fails where it would have to carry a run or a choice.
  LoopState(Machine& machine, bool general)
      : machine_(machine), general_(general) {}

  // Before a run of the body, outside it. Gives what the first trip is given.
  std::vector<Arg> Initial();
  // The form of each of those values, and of each that a trip collects.
  std::vector<Form> CarriedLeaves() const;
  std::vector<Form> CollectedLeaves() const;
  // The positions of the carried values that hold runs.
  Dims CarriedColumns() const;

  // At the start of the body, with its parameters.
  void Enter(std::span<const Arg> carried);
  // At its end. Gives the values to carry and then those to collect, or nothing
  // if they do not fit. Sizes from `first_inner_symbol` on are the body's own.
  std::optional<std::vector<Arg>> Leave(size_t first_inner_symbol);
  // After it, with the edits that it made.
  bool Discover(const Heap::Changes& changes);
  // Carries each list that the body has tried to read while it collected it.
  bool CarryListsThatWereRead();

  // After the loop, with its results.
  void Finish(std::span<const Arg> carried, std::span<const Arg> collected);

 private:
  // A variable, an attribute or an item; or all entries of a list or a dict.
  struct Place {
    Datum Read() const;

    Container* container = nullptr;
    std::optional<size_t> index;
    Form form;
    std::optional<Leaves> initial;  // In that form.
    // Stands for each of the form's containers, on whichever trip.
    std::vector<Container*> any_trip;
  };
  // A list that each trip appends one item to, and that the body does not read.
  // A Loop collects such items without copying the earlier ones.
  struct Collected {
    Container* list = nullptr;
    Datum pending;
    Form item;
  };

  void Fill(std::span<const Arg> carried);
  bool Widen(Place& place);
  bool WidenAll();
  bool Link(const Place& place, const Leaves& returned);
  bool CanCollect(Collected& collected, size_t first_inner_symbol);
  void Carry(Container* container, std::optional<size_t> index);
  bool IsCarried(const Container* container, std::optional<size_t> index);
  bool DiscoverIn(Container* container, const Entries& after);

  Machine& machine_;
  bool general_;
  size_t first_new_ = machine_.heap().size();
  std::vector<Place> places_;
  std::vector<Collected> collected_;
  // The outer containers that a trip may freeze, or make stale.
  std::map<size_t, std::pair<Container*, Entries::State>> restricted_;
  // The place that has a container on some trip, by the container's serial.
  std::map<size_t, Container*> holders_;
  std::set<std::pair<size_t, size_t>> links_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOP_STATE_H_
