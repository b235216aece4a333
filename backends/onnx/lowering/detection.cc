#include <cstdint>
#include <limits>

#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// As one image with one class.
Arg Suppress(Emitter& e, const Primitive& p) {
  const Expr count = p.input()->shape()[0], kept = p.type().shape[0];
  Value* given = e.Reshape(e.Cast(p.input(0), DType::kF32), {1, count, 4});
  // A box with swapped corners is empty, where ONNX would swap them back.
  Value* first_corners =
      e.Like("Gather", {given, e.Ints({0, 1, 0, 1})}, {{"axis", 2}});
  Value* rows =
      e.Op("NonMaxSuppression",
           {e.Like("Max", {given, first_corners}),
            e.Reshape(e.Cast(p.input(1), DType::kF32), {1, 1, count}),
            e.Ints({std::numeric_limits<int32_t>::max()}),
            e.Reshape(e.Scalar(*p.args[2].AsDouble(), DType::kF32), {1})},
           {DType::kI64, {kept, 3}});
  return e.Op("Gather", {rows, e.Int(2)}, p.type(), {{"axis", 1}});
}

Arg RoiAlign(Emitter& e, const Primitive& p) {
  const bool aligned = p.flag(7);
  if (aligned && e.opset() < 16) return p.NeedsOpset(16, "with aligned=True ");
  if (e.opset() >= 22)
    return p.Refuse(
        "needs opset 21 or earlier, since ONNX Runtime has no later RoiAlign");
  Attributes attributes = {{"spatial_scale", p.args[3]},
                           {"output_height", p.args[4]},
                           {"output_width", p.args[5]},
                           {"sampling_ratio", p.args[6]}};
  if (e.opset() >= 16) {
    attributes.push_back({"coordinate_transformation_mode",
                          aligned ? "half_pixel" : "output_half_pixel"});
  }
  return e.Op("RoiAlign", {p.input(0), p.input(1), p.input(2)}, p.type(),
              attributes);
}

constexpr Lowering kLowerings[] = {{"ferry::nms", Suppress},
                                   {"ferry::roi_align", RoiAlign}};

}  // namespace

std::span<const Lowering> DetectionLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
