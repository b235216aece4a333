#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_VIEWS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_VIEWS_H_

// Sees through the nodes that only pick and rearrange elements.

#include <cstdint>
#include <optional>
#include <vector>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend::contrib {

// The elements of `whole` from `start` on along one axis.
struct AxisPart {
  Value* whole;
  int64_t axis, start, step;
};
// For a Slice or an output of a Split, at a static place.
std::optional<AxisPart> AsAxisPart(const Value* value);

// Elements at equal distances. An axis that a Reshape made out of several may
// need several runs, the outermost first; one of size 1 needs none.
struct Run {
  Expr size, stride;
};
using Runs = std::vector<Run>;
// Divides the runs of all elements among the axes of `shape`, if that can be.
std::optional<std::vector<Runs>> ByAxis(Runs runs, const Shape& shape);

// Where the elements of a value lie among those of `base`.
struct StridedView {
  Value* base;
  Expr offset;
  Runs runs;
  int transposes = 0;  // How many lie between the two.
};
// The base is as far back as strides can describe, and may be `value` itself.
StridedView ViewOf(Value* value);

// `x`, which is [batch, head, position, size], as [batch, position, head,
// size]. Null unless that needs no Transpose.
Value* BySequenceForFree(Emitter& e, Value* x);

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_VIEWS_H_
