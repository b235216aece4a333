#ifndef FERRY_CORE_PASSES_VIEW_STRIDES_H_
#define FERRY_CORE_PASSES_VIEW_STRIDES_H_

#include <cstddef>
#include <vector>

#include "ferry/core/ir/graph.h"
#include "ferry/core/passes/size_cases.h"

namespace ferry {

// What a view does to strides. It refers to no graph, so it outlives its node.
struct StrideStep {
  // `view` is an output of a view primitive.
  static StrideStep Of(const Value& view);

  Placement Apply(SizeCase& c, Placement base) const;

  // A primitive, or one of the operators that treat axes of size 1 in their own
  // way, which primitives cannot show: aten::view, aten::unsqueeze(axis),
  // aten::squeeze(axes) and aten::to(format).
  OpName op;
  std::vector<Arg> args;  // The first is None.
  Type type;              // Of the view.
  size_t output = 0;
  DType from = DType::kUnknown;
};

// Whether this primitive gives a view or a copy, as strides decide.
bool MayCopy(const Node& primitive);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_VIEW_STRIDES_H_
