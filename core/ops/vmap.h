#ifndef FERRY_CORE_OPS_VMAP_H_
#define FERRY_CORE_OPS_VMAP_H_

#include <span>
#include <string_view>

#include "ferry/core/ops/builder.h"

namespace ferry::ops {

// Any operator may take this as its last keyword, and then runs on a batch of
// examples. It lists the vmaps around the call, from the outermost in, each as
//   [size, draws_differ, [operands]].
// `operands` are the arguments that have a leading axis for this vmap, counted
// in rising order through all leaves of the arguments and keywords. Every
// tensor result has one leading axis for each vmap. Examples share random
// numbers unless `draws_differ`.
inline constexpr std::string_view kVmapKeyword = "vmap_levels";

inline bool IsVmapped(std::span<const NamedArg> keywords) {
  return !keywords.empty() && keywords.back().name == kVmapKeyword;
}

// Decomposes such a call for one example, and then gives each of its primitives
// a batch axis.
Arg ApplyVmapped(Builder& builder, std::string_view op,
                 std::span<const Arg> args, std::span<const NamedArg> keywords);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_VMAP_H_
