#include "ferry/core/ops/aten/taps.h"

#include "ferry/core/ops/builder.h"

namespace ferry::ops {
namespace {

Taps Inside(const Taps& taps, const Expr& size) {
  const Val inside = (taps.places >= 0) & (taps.places < size);
  return {Where(inside, taps.places, 0).To(DType::kI64),
          Where(inside, taps.weights, 0)};
}

}  // namespace

Val SamplePlanes(const Val& x, const Taps& rows, const Taps& columns) {
  x.builder().Require(Gt(x.size(2), 0) && Gt(x.size(3), 0), "an axis is empty");
  const Taps down = Inside(rows, x.size(2)),
             across = Inside(columns, x.size(3));
  const Val places =
      down.places.Unsqueeze(-1) * x.size(3) + across.places.Unsqueeze(-2);
  const Val weights = down.weights.Unsqueeze(-1) * across.weights.Unsqueeze(-2);
  const Val index = places.Call("flatten", {1}).Unsqueeze(1);
  const Val read =
      x.Call("flatten", {2})
          .Gather(2, index.Expand(WithSize(index.shape(), 1, x.size(1))))
          .View(WithAxis(places.shape(), 1, x.size(1)));
  return (read * weights.Unsqueeze(1)).Sum({-2, -1});
}

}  // namespace ferry::ops
