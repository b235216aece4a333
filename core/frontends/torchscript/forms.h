#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_FORMS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_FORMS_H_

// A graph passes only tensors and numbers through its branches and loops. A
// form is the rest of a datum: what is known about it on every path.

#include <span>
#include <string>
#include <vector>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

struct Form {
  bool is_leaf() const {
    return kind == Datum::Kind::kNumber || kind == Datum::Kind::kTensor;
  }
  bool ends_in_run() const {
    return !parts.empty() && parts.back().kind == Datum::Kind::kRun;
  }
  // Whether a run or a choice is part of it.
  bool HasOpenStructure() const;
  // "f32[n, 3]", "None", "a list".
  std::string Describe() const;
  bool operator==(const Form&) const = default;

  // A kUninitialized form has no instance yet.
  Datum::Kind kind = Datum::Kind::kUninitialized;
  // Of a leaf. A size that may vary is invalid.
  Type type;
  Arg untyped;             // The value to blame, if `type` is unknown.
  bool is_column = false;  // Of a leaf that holds a run.
  // What has no parts, such as None or an enum's member. For text, its pieces,
  // with a flag for each integer: whether that is never negative.
  Datum constant;
  // The items of a container, the integers of text, the variants of a choice,
  // or the one form that all items of a run have.
  std::vector<Form> parts;
  std::vector<Datum> keys;
  std::string class_name;
  DType item_type = DType::kUnknown;
  int64_t rank = -1;  // As in Container.
  bool frozen = false;
  LocationPtr origin;  // Of a choice.
};

Form FormOf(Machine& machine, const Datum& datum, int depth = 0);

// The form that covers all items of a list from `first` on, or all such entries
// of a dict, which may include runs.
Form FormOfItems(Machine& machine, const Entries& entries, size_t first = 0,
                 int depth = 0);
// The form of a run of such items.
Form RunForm(Machine& machine, const Form& item);

// The narrowest form that covers both. It is `a` if that covers `b`.
Form Merge(Machine& machine, const Form& a, const Form& b);

// Whether the two need no choice at their outermost level.
bool AreAlike(const Form& a, const Form& b);

// Lets the sizes vary that only the data decides, since they have no value
// outside the region that made them, nor for an item that does not exist.
Form Portable(Machine& machine, Form form);

// The leaves that an instance of `form` has, in order.
std::vector<Form> LeavesOf(const Form& form);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_FORMS_H_
