#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_DICTS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_DICTS_H_

// The last entry of a dict may be a run, whose key is a bare kRun. Each item of
// that run is a tuple of a code, a key and a value. The code is what lookups
// compare: the key itself if it is a number, and otherwise its TextCode.

#include <vector>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// The entries of a list or a dict from `first` on, as the items of a run.
std::vector<Datum> ItemsFrom(Machine& machine, const Entries& entries,
                             size_t first);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_DICTS_H_
