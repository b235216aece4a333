#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_HEAP_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_HEAP_H_

// The values of running TorchScript code, and the memory that holds them.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"

namespace ferry::torchscript {

struct Container;
struct Form;

struct Datum {
  enum class Kind : uint8_t {
    kNone,
    kUndefined,      // A variable that has no value here.
    kUninitialized,  // A placeholder on a path where it is never read.
    kNumber,         // `arg` is a literal or a value of the graph.
    kTensor,
    kString,  // Also a device.
    // A string with parts that only a run can tell. `arg` lists its pieces:
    // strings, integers of the graph, and None for any other text.
    kText,
    kGlobal,  // `arg` is the dotted name of a function or a class.
    kRun,     // Any number of a list's or a dict's items. See runs.h.
    kChoice,  // See choices.h.
    kStale,   // A container that was stale where paths joined. See Entries.
    kTuple,
    kList,
    kDict,
    kObject,
    kQuantized,  // See quantized_tensor.h.
  };

  static Datum Number(Arg arg) { return {Kind::kNumber, std::move(arg)}; }
  static Datum Tensor(Arg arg) { return {Kind::kTensor, std::move(arg)}; }
  static Datum String(std::string_view text) { return {Kind::kString, text}; }

  static Datum UnknownText() { return {Kind::kText, std::vector<Arg>(1)}; }

  static Datum Literal(const Arg& arg) {
    return {arg.is_none()     ? Kind::kNone
            : arg.is_number() ? Kind::kNumber
                              : Kind::kString,
            arg};
  }

  // Whether a datum of this kind is a container of the program's own.
  static bool HasEntries(Kind kind) { return kind >= Kind::kTuple; }

  bool is_none() const { return kind == Kind::kNone; }
  bool is_number() const { return kind == Kind::kNumber; }
  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_quantized() const { return kind == Kind::kQuantized; }
  // See nested_tensor.h.
  static constexpr std::string_view kNestedTensorType = "nested tensor";
  bool is_nested() const;
  bool is_text() const { return kind == Kind::kString || kind == Kind::kText; }
  bool is_sequence() const {
    return kind == Kind::kTuple || kind == Kind::kList;
  }
  // The plain tensor in a quantized one; None for anything else.
  Datum codes() const;
  // "a list".
  std::string_view Describe() const;

  // Containers compare by identity, and text by how it was made.
  bool operator==(const Datum&) const = default;

  Kind kind = Kind::kNone;
  Arg arg;
  Container* container = nullptr;
};

// Where the strings are among keys that only grow. A module or a traced
// function may have many thousands of names.
class KeyIndex {
 public:
  int64_t Find(const std::vector<Datum>& keys, std::string_view name);
  bool operator==(const KeyIndex&) const { return true; }

 private:
  absl::flat_hash_map<std::string, int64_t> positions_;
  size_t indexed_ = 0;
};

struct Entries {
  // Where paths join, a container that may be any of several becomes a copy.
  // So does one that goes into a run. Changes do not pass between the copies.
  enum class State : uint8_t {
    kCurrent,
    kFrozen,  // A run has a copy of it, so it must not be changed.
    kStale,   // It may have been changed as another, so it must not be read.
  };

  // The index of `key`, or -1.
  int64_t Find(const Datum& key) const;
  void Set(const Datum& key, Datum value);
  void Erase(int64_t at);
  bool operator==(const Entries&) const = default;

  std::vector<Datum> keys;  // Of a dict, or the attributes of an object.
  std::vector<Datum> items;
  State state = State::kCurrent;
  mutable KeyIndex index;
};

// A tuple, a list, a dict, an object, the parts of a quantized tensor, or the
// variables of a call.
struct Container {
  Datum::Kind kind = Datum::Kind::kNone;
  Entries entries;   // To be changed only through Heap::Edit.
  std::string type;  // The class of an object or a named tuple.
  std::string path;  // Where the module tree holds it.
  // Of a list of numbers, where it is declared. It matters if there are none.
  DType item_type = DType::kUnknown;
  // A module or an enum's member, which is never copied.
  bool is_singleton = false;
  std::shared_ptr<const Form> form;  // Of each item of a run.
  LocationPtr origin;                // Of a choice.
  // Of a list of sizes that a branch has made: its length then. Lists in which
  // this differs are variants of a choice, so operators can still take them.
  int64_t rank = -1;
  bool was_read = false;  // Of a pending run.
  // What it may be when the model runs, and the reverse.
  std::vector<Container*> may_be, may_have_become;
  size_t serial = 0;
};

// Owns all containers, so that they may nest deeply and form cycles. Edits can
// be undone, which is how both sides of a branch start from the same state.
class Heap {
 public:
  // The containers that an attempt edited, in the order of their creation.
  struct Change {
    Container* container = nullptr;
    Entries entries;
  };
  using Changes = std::map<size_t, Change>;

  Datum New(Datum::Kind kind, Entries entries = {}, std::string type = "");
  Entries& Edit(Container* container);

  // Notes that `copy` may turn out to be the very container `original`, unless
  // one of them is null.
  static void MayBe(Container* copy, Container* original);
  // The container, and all that it may be, by their serials.
  std::map<size_t, Container*> Candidates(Container* container);
  // Those, and all that may be one of them.
  std::map<size_t, Container*> PossibleAliases(Container* container);
  // Whether two different containers may be one when the model runs.
  bool MayBeSame(const Datum& a, const Datum& b);
  // Raises the state of one container.
  void Restrict(Container* container, Entries::State state);
  // Freezes a container, and its possible aliases.
  void Freeze(Container* container);

  void Begin() { attempts_.push_back({containers_.size()}); }
  // Undoes the edits, since the last Begin, of the containers that existed
  // then. Gives the state that they had reached.
  Changes Undo();
  void Redo(const Changes& changes);

  size_t size() const { return containers_.size(); }
  // How many items have been saved or searched so far.
  int64_t work() const { return work_; }

 private:
  struct Attempt {
    size_t first_new = 0;
    Changes before;
  };

  std::map<size_t, Container*> Closure(
      std::map<size_t, Container*> found,
      std::vector<Container*> Container::* edges);

  std::deque<Container> containers_;
  std::vector<Attempt> attempts_;
  int64_t work_ = 0;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_HEAP_H_
