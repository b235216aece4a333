#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_CHOICES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_CHOICES_H_

// A choice is one of several variants that no single value of a graph could be:
// None or a tensor, two strings, tensors of different rank. Its container holds
// a flag and a datum for each variant, and exactly one flag is true. Code that
// looks at a choice runs once for each variant, in the branches of an If.

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// `flag ? then() : otherwise()`.
Datum Either(Machine& machine, const Arg& flag, absl::FunctionRef<Datum()> then,
             absl::FunctionRef<Datum()> otherwise);
// `use(index)`, for an index below `count` that only a run can tell.
Datum Switch(Machine& machine, const Arg& index, int64_t count,
             absl::FunctionRef<Datum(int64_t)> use);

// `use(datum)`, for each variant if it is a choice.
Datum Distribute(Machine& machine, const Datum& datum,
                 absl::FunctionRef<Datum(const Datum&)> use);

// The variant, if the branches taken so far leave only one; otherwise `datum`.
// They may also decide a number, such as `x.dim() - 1` for a choice `x`.
Datum Settled(Machine& machine, const Datum& datum);
// Without the variants that the code has ruled out in a way of its own.
Datum Narrowed(Machine& machine, const Datum& datum,
               absl::FunctionRef<bool(const Datum&)> is_possible);

// Fails, with the variants of `choice` and where they arose.
Datum RefuseChoice(Machine& machine, std::string_view use, const Datum& choice);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_CHOICES_H_
