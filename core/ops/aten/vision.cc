// The operators of torchvision.

#include <algorithm>
#include <string>

#include "ferry/core/ops/aten/taps.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// A region is the number of its image, then two corners.
Val RoiAlign(const Call& c) {
  const Val regions = c.tensor("rois");
  return c.self().Call(
      "ferry::roi_align",
      {regions.Slice(1, 1), regions.Select(1, 0).To(DType::kI64),
       c.real("spatial_scale"), c.integer("pooled_height"),
       c.integer("pooled_width"),
       std::max<int64_t>(c.integer("sampling_ratio"), 0), c.flag("aligned")});
}

Taps LinearTaps(const Val& points) {
  const Val at = points.Unsqueeze(-1);
  const Val places = Floor(at) + points.builder().Iota(2, points.dtype());
  return {places, 1 - Abs(places - at)};
}

Val DeformableConvolution(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self(), weight = c.tensor("weight"),
            offset = c.tensor("offset");
  const Expr batch = x.size(0), groups = c.size("groups"),
             fields = c.size("offset_groups");
  const Shape kernel = SubShape(weight.shape(), 2),
              out = SubShape(offset.shape(), 2);
  if (kernel.size() != 2 || out.size() != 2)
    return c.Fail("the tensors need four axes");
  // Each field of offsets moves a run of channels.
  const Shape points = Joined(WithAxis(kernel, 0, batch * fields), out);
  const Val shifts = offset.View(WithAxis(points, 3, 2));
  const auto along = [&](int axis, const std::string& suffix) {
    const Val tap = b.Iota(kernel[axis]) * c.size("dilation" + suffix);
    const Val start =
        b.Iota(out[axis]) * c.size("stride" + suffix) - c.size("pad" + suffix);
    return LinearTaps(
        shifts.Select(3, axis) +
        (tap.WithTrailingAxes(3 - axis) + start.WithTrailingAxes(1 - axis)));
  };
  const Val planes = x.View(
      {batch * fields, FloorDiv(x.size(1), fields), x.size(2), x.size(3)});
  const Taps rows = along(0, "_h");
  Val columns = SamplePlanes(planes, rows, along(1, "_w"));
  if (c.flag("use_mask"))
    columns = columns * c.tensor("mask").View(WithAxis(points, 1, 1));
  const Expr depth = weight.size(1) * Product(kernel);
  const Val y =
      MatMul(weight.View({groups, FloorDiv(weight.size(0), groups), depth}),
             columns.View({batch, groups, depth, Product(out)}));
  return y.View(Joined({batch, weight.size(0)}, out)) +
         c.tensor("bias").WithTrailingAxes(2);
}

constexpr OpDef kVisionOps[] = {
    Composite(
        "torchvision::nms(Tensor dets, Tensor scores, float iou_threshold)",
        "f32[4,4]{0,0,4,4,1,1,4,4,5,5,8,8,0,0,4,2}, f32[4]{0.5,0.4,0.9,-1}, "
        "0.5; f32[0,4], f32[0], 0.5; f32[2,4]{0,0,4,4,4,4,0,0}, f32[2], 0.5",
        [](const Call& c) {
          return c.self().Call("ferry::nms",
                               {c.tensor("scores"), c.real("iou_threshold")});
        }),
    Composite(
        "torchvision::roi_align(Tensor input, Tensor rois, "
        "float spatial_scale, int pooled_height, int pooled_width, "
        "int sampling_ratio, bool aligned)",
        "f32[2,2,4,5], f32[2,5]{1,0.5,1,7,6,0,-3,2,12,2.5}, 0.5, 2, 2, -1, "
        "False; f32[1,1,4,5], f32[2,5]{0,0.5,1,3,3,0,-2,2,1,2.2}, 1.0, 1, 2, "
        "2, True; f32[1,1,4,5], f32[1,5]{0,1,1,1,1}, 1.0, 1, 2, -1, True",
        RoiAlign),
    Arithmetic(
        Promote::kFloat,
        "torchvision::deform_conv2d(Tensor input, Tensor weight, "
        "Tensor offset, Tensor mask, Tensor bias, int stride_h, int stride_w, "
        "int pad_h, int pad_w, int dilation_h, int dilation_w, int groups, "
        "int offset_groups, bool use_mask)",
        "f32[2,4,3,4], f32[2,2,2,2], f32[2,16,2,2], f32[2,8,2,2], f32[2], 2, "
        "1, 1, 0, 1, 2, 2, 2, True; f32[1,1,3,3], f32[1,1,2,2], f32[1,8,2,2], "
        "f32[1,1], f32[1], 1, 1, 0, 0, 1, 1, 1, 1, False",
        DeformableConvolution),
};

}  // namespace

std::span<const OpDef> VisionOps() { return kVisionOps; }

}  // namespace ferry::ops
