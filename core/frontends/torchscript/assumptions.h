#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_ASSUMPTIONS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_ASSUMPTIONS_H_

// What a branch or a loop learns about sizes is forgotten at its end. So where
// it takes an answer from the example, an Assume node has to say so.

#include <string_view>

#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {

// How many parts of `step` elements it takes to hold `size`.
Arg PartsOfSize(Machine& machine, const Arg& size, const Arg& step);

// Before a call in a region, fixes what sizes decide about the form of its
// result: the rank after squeeze, and the number of parts of a split.
void AssumeFormOfResult(Machine& machine, std::string_view op,
                        const Arguments& args);

// Repeats the assumptions of each region in the outermost block, where they
// become conditions on the export's sizes.
void HoistAssumptions(SourceBuilder& builder);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_ASSUMPTIONS_H_
