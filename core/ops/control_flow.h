#ifndef FERRY_CORE_OPS_CONTROL_FLOW_H_
#define FERRY_CORE_OPS_CONTROL_FLOW_H_

#include <functional>
#include <vector>

#include "ferry/core/ops/builder.h"

// Builds prim::If and prim::Loop, which graph.h describes, with inferred types.
// What a region learns about sizes holds only inside it.
namespace ferry::ops {

// Appends the nodes of a region through the builder, and gives its results. It
// may be called more than once.
using RegionBody =
    std::function<std::vector<Arg>(const std::vector<Arg>& params)>;

// A condition that the sizes decide leaves only the branch taken.
std::vector<Arg> If(Builder& builder, const Arg& condition,
                    const RegionBody& then, const RegionBody& otherwise);

// `lists` are the positions in `initial` of tensors whose length may change.
// The body may rely on that, as it does if only later trips read their items.
std::vector<Arg> Loop(Builder& builder, const Arg& trips, const Arg& condition,
                      const std::vector<Arg>& initial, const RegionBody& body,
                      const Dims& lists = {});

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_CONTROL_FLOW_H_
