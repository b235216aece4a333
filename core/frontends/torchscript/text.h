#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_TEXT_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_TEXT_H_

// Strings, including those that hold something known only at run time.

#include <string>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// As TorchScript's str().
Datum ToText(Machine& machine, const Datum& datum);

// The text of `datum`, with `?` for each part that only a run can tell.
std::string ForMessage(Machine& machine, const Datum& datum);

// Whether two strings are equal, as a bool that may depend on sizes. Fails if
// that cannot be written as a comparison of the integers in them.
Arg TextsEqual(Machine& machine, const Datum& a, const Datum& b);

// An i64 tensor that is equal for equal strings, and only for those.
inline constexpr int64_t kTextCodeLength = 64;
Arg TextCode(Machine& machine, const Datum& text);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_TEXT_H_
