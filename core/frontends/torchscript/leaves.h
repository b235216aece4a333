#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEAVES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEAVES_H_

// Takes a datum apart into the leaves of a form, and puts one together.

#include <span>
#include <vector>

#include "ferry/core/frontends/torchscript/forms.h"

namespace ferry::torchscript {

// In both lists, what belongs to a variant that is not chosen is None or null.
struct Leaves {
  std::vector<Arg> values;  // One for each of LeavesOf(form).
  // One for each container of the form that is outside its runs.
  std::vector<Container*> containers;
};

// `form` must cover the datum. Items that it has in a run are copied into one.
Leaves ToLeaves(Machine& machine, const Datum& datum, const Form& form);
// The same, with a placeholder for each None.
Leaves ToAllLeaves(Machine& machine, const Datum& datum, const Form& form);

// Adds the containers that it makes to `made`, in the order of ToLeaves.
Datum FromLeaves(Machine& machine, const Form& form,
                 std::span<const Arg> values, std::vector<Container*>& made);

// A value of a leaf's form, for a path on which it is never read.
Arg Placeholder(Machine& machine, const Form& leaf);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_LEAVES_H_
