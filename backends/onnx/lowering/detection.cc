#include <cstdint>
#include <limits>

#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// As one image with one class.
Arg Suppress(Emitter& e, const Primitive& p) {
  const Expr count = p.self()->shape()[0], kept = p.type().shape[0];
  Value* given = e.Reshape(e.Cast(p.self(), DType::kF32), {1, count, 4});
  // A box with swapped corners is empty, where ONNX would swap them back.
  Value* first_corners =
      e.Like(kGather, {given, e.Ints({0, 1, 0, 1})}, {{"axis", 2}});
  Value* rows = e.Op(
      kNonMaxSuppression,
      {e.Like(kMax, {given, first_corners}),
       e.Reshape(e.Cast(p.tensor("scores"), DType::kF32), {1, 1, count}),
       e.Ints({std::numeric_limits<int32_t>::max()}),
       e.Reshape(e.Scalar(*p.arg("overlap").AsDouble(), DType::kF32), {1})},
      {DType::kI64, {kept, 3}});
  return e.Op(kGather, {rows, e.Int(2)}, p.type(), {{"axis", 1}});
}

Arg RoiAlign(Emitter& e, const Primitive& p) {
  const bool aligned = p.flag("aligned");
  if (aligned && e.opset() < 16) return p.NeedsOpset(16, "with aligned=True ");
  Attributes attributes = {{"spatial_scale", p.arg("scale")},
                           {"output_height", p.arg("height")},
                           {"output_width", p.arg("width")},
                           {"sampling_ratio", p.arg("samples")}};
  if (e.opset() >= 16) {
    attributes.push_back({"coordinate_transformation_mode",
                          aligned ? "half_pixel" : "output_half_pixel"});
  }
  return e.Op(kRoiAlign, {p.self(), p.tensor("boxes"), p.tensor("images")},
              p.type(), attributes);
}

constexpr Lowering kDetectionLowerings[] = {{"ferry::nms", Suppress},
                                            {"ferry::roi_align", RoiAlign}};

}  // namespace

std::span<const Lowering> DetectionLowerings() { return kDetectionLowerings; }

}  // namespace ferry::onnx_backend
