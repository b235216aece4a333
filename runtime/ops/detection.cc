#include <algorithm>
#include <cmath>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {
namespace {

Values RunRoiAlign(Call& c) {
  const Tensor &x = c.input(0), &regions = c.input(1), &images = c.input(2);
  if (x.rank() != 4 || images.rank() != 1 ||
      regions.shape != Dims{images.dim(0), 4}) {
    return c.Fail("the regions ", regions, " and their images ", images,
                  " do not fit ", x);
  }
  const Dims bins = {c.IntAttribute("output_height"),
                     c.IntAttribute("output_width")};
  const Tensor out = c.New(x.dtype, Joined({images.dim(0), x.dim(1)}, bins)),
               fault = c.NewFault();
  c.Launch(kernels::RoiAlign{
      .count = out.numel(),
      .image_count = x.dim(0),
      .channels = x.dim(1),
      .bins = ToPoint(bins),
      .sampling_ratio = c.IntAttribute("sampling_ratio"),
      .scale = c.FloatAttribute("spatial_scale"),
      .half_pixel = c.Choice<bool>("coordinate_transformation_mode",
                                   {"output_half_pixel", "half_pixel"}),
      .maximum = c.Choice<bool>("mode", {"avg", "max"}),
      .sampler = {.image = c.View(x),
                  .size = ToPoint(Part(x.shape, 2)),
                  .rank = 2,
                  .padding = kernels::Sampler::Padding::kBorder},
      .regions = c.View(regions),
      .images = c.View(images),
      .out = c.View(out),
      .bad_region = {c.View(fault)}});
  if (const auto region = c.Raised(fault)) {
    return c.Fail("region ", *region, " names no image of ", x,
                  ", or is too large to sample");
  }
  return {out};
}

Values RunNonMaxSuppression(Call& c) {
  const Tensor &boxes = c.input(0), &scores = c.input(1);
  if (scores.rank() != 3 ||
      boxes.shape != Dims{scores.dim(0), scores.dim(2), 4}) {
    return c.Fail("the boxes ", boxes, " do not fit the scores ", scores);
  }
  const int64_t classes = scores.dim(1),
                limit =
                    std::clamp<int64_t>(c.Int(c.input(2)), 0, scores.dim(2));
  if (limit == 0) return {c.New(DType::kI64, {0, 3})};
  const Tensor order = ArgSort(c, scores, true);
  const Tensor kept =
      c.Resident(Expand(c, IntScalar(-1), {scores.Volume(0, 2) * limit}));
  c.Launch(kernels::Suppress{{scores.Volume(0, 2), scores.dim(2), 1},
                             classes,
                             limit,
                             c.Flag("center_point_box"),
                             static_cast<float>(c.Double(c.input(3))),
                             c.Double(c.input(4), NAN),
                             c.View(boxes),
                             c.View(scores),
                             c.View(order),
                             c.View(kept)});
  const Tensor slots = FlatNonZero(c, Add(c, kept, IntScalar(1))),
               rows = Div(c, slots, IntScalar(limit));
  return {Stack(c,
                {Div(c, rows, IntScalar(classes)),
                 Zip(c, BinaryOp::kMod, rows, IntScalar(classes)),
                 Gather(c, kept, SelectSlices(kept, slots, 0))},
                1)};
}

constexpr Operator kDetectionOperators[] = {
    {"NonMaxSuppression", RunNonMaxSuppression}, {"RoiAlign", RunRoiAlign}};

}  // namespace

Operators DetectionOperators() { return kDetectionOperators; }

}  // namespace ferry::runtime
