// Layers that OpenVINO lacks or gets wrong.

#include <algorithm>
#include <cmath>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"
#include "ferry/backends/onnx/targets/resize_by_products.h"

namespace ferry::onnx_backend::openvino {
namespace {

Value* RaiseThreshold(Emitter& e, const Match& m) {
  const auto given = static_cast<float>(*Filling(m["overlap"]));
  std::vector<Arg> inputs = m.root().args;
  inputs[3] =
      e.Reshape(e.Scalar(std::nextafter(given, 2.0F), DType::kF32), {1});
  return e.Multi(kNonMaxSuppression, std::move(inputs), {m.type()},
                 m.root().attrs)[0];
}

// The other mode widens every box to one pixel.
bool MayTakeNoSamples(const Emitter& e, const Match& m) {
  return e.opset() >= 16 && m.attr("sampling_ratio").AsInt().value_or(0) <= 0 &&
         m.attr("coordinate_transformation_mode") != Arg("output_half_pixel");
}

Value* ZeroEmptyBoxes(Emitter& e, const Match& m) {
  const Expr count = m.type().shape[0];
  const auto corner = [&](int64_t i) {
    return Formula(
        e, e.Reshape(e.Slice(m["boxes"], 1, i, i + 1, 1, 1), {count, 1, 1, 1}));
  };
  Value* has_area =
      (corner(0) < corner(2)).Apply(kAnd, corner(1) < corner(3)).value();
  Value* zero = e.Scalar(0, m.type().dtype);
  Value* boxes = e.Where(e.Reshape(has_area, {count, 1}), m["boxes"], zero);
  return e.Where(
      has_area,
      e.Op(kRoiAlign, {m["x"], boxes, m["images"]}, m.type(), m.root().attrs),
      zero);
}

bool HasDynamicWeights(const Emitter& e, const Match& m) {
  return std::ranges::any_of(m.root().input(1)->shape(), [&](const Expr& size) {
    return !e.sizes().Simplify(size).is_constant();
  });
}

Value* DeclareNotEmpty(Emitter& e, const Match& m) {
  e.DeclareNotEmpty(m.root().input()->shape());
  return nullptr;
}

// Its product is taken for a size to copy.
Value* DeclareRows(Emitter& e, const Match& m) {
  e.DeclareNotEmpty({m.type().shape[0]});
  return nullptr;
}

}  // namespace

Rows NetworkRows() {
  return {
      {.name = "antialiased-resize",
       .reason = "Resize ignores antialiasing",
       .seen_in = kIn2026,
       .pattern = Op(kResize).With("antialias", 1),
       .rewrite = ResizeByProducts,
       .reads = Reads::kNoTypes},
      {.name = "sampling-of-volumes",
       .reason = "GridSample takes only images, not volumes",
       .seen_in = kIn2026,
       .pattern =
           Op(kGridSample).Where([](const Value& y) { return y.rank() != 4; })},
      {.name = "overlap-at-threshold",
       .reason = "NonMaxSuppression also drops a box whose overlap equals the "
                 "threshold",
       .seen_in = kIn2026,
       .pattern = Op(kNonMaxSuppression,
                     {"boxes", "scores", "limit", Constant("overlap"),
                      Pattern("lowest").Optional()}),
       .when = [](const Emitter&,
                  const Match& m) { return Filling(m["overlap"]).has_value(); },
       .rewrite = RaiseThreshold},
      {.name = "empty-regions",
       .reason = "RoiAlign fails, or gives NaN, for a box without area",
       .seen_in = kIn2026,
       .pattern = Op(kRoiAlign, {"x", "boxes", "images"}),
       .when = MayTakeNoSamples,
       .rewrite = ZeroEmptyBoxes},
      {.name = "dynamic-weights",
       .reason = "The weights of a convolution must have a static shape",
       .seen_in = kIn2026,
       .pattern = Op({kConv, kConvTranspose}),
       .when = HasDynamicWeights},
      SharedRow("empty-layer",
                "Pooling, recurrent layers and GridSample fail or crash on an "
                "empty tensor"),
      {.name = "empty-padding",
       .reason = "Pad cannot reflect or repeat if any axis is empty",
       .seen_in = kIn2026,
       .pattern = OneOf(
           {Op(kPad).With("mode", "reflect"), Op(kPad).With("mode", "edge")}),
       .rewrite = DeclareNotEmpty,
       .stage = Stage::kLate},
      {.name = "empty-flatten",
       .reason = "Flatten gives a wrong shape if the result has no rows",
       .seen_in = kIn2026,
       .pattern = Op(kFlatten),
       .rewrite = DeclareRows,
       .stage = Stage::kFinal},
      {.name = "determinant",
       .reason = "Det is missing",
       .seen_in = kIn2026,
       .pattern = Op({"Det", OpName("::Det")}),
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::openvino
