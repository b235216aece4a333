#include "ferry/backends/onnx/targets/resize_by_products.h"

#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "ferry/backends/onnx/formula.h"

namespace ferry::onnx_backend {
namespace {

// How one axis changes. `scale` is 0 if the node gives sizes instead.
struct ResizedAxis {
  int64_t axis = 0;
  Expr from;
  Expr to;
  double scale = 0;
};

std::string_view TextAttribute(const Node& node, std::string_view name,
                               std::string_view fallback) {
  return node.attr(name).is_none() ? fallback : node.attr(name).text();
}

std::string_view CoordinateMode(const Node& resize) {
  return TextAttribute(resize, "coordinate_transformation_mode", "half_pixel");
}

// The axes that change. Nothing if the scales are not known.
std::optional<std::vector<ResizedAxis>> ResizedAxes(const Emitter& e,
                                                    const Node& resize) {
  const Value *x = resize.input(), *given = resize.input(2);
  if (given != nullptr && given->constant() == nullptr) return std::nullopt;
  const std::vector<double> scales =
      given != nullptr ? given->constant()->ToDoubles() : std::vector<double>();
  const Dims axes = resize.attr("axes").is_none() ? AxisRange(0, x->rank())
                                                  : resize.attr("axes").ints();
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i] < 0 ? axes[i] + x->rank() : axes[i];
    const ResizedAxis each = {axis, x->shape()[axis],
                              resize.output()->shape()[axis],
                              i < scales.size() ? scales[i] : 0};
    if (each.scale > 0 ? each.scale != 1 : !e.Knows(Eq(each.from, each.to)))
      resized.push_back(each);
  }
  return resized;
}

// Computes the taps of one axis: the input elements that an output element
// reads, and their weights.
class AxisFilter {
 public:
  AxisFilter(Emitter& e, const Node& resize, const ResizedAxis& axis,
             DType dtype)
      : e_(e), resize_(resize), axis_(axis), dtype_(dtype) {}

  Value* Apply(Value* x) const {
    const bool antialias = resize_.attr("antialias").AsInt() == 1,
               excludes = resize_.attr("exclude_outside").AsInt() == 1;
    const int64_t width = is_cubic() ? 4 : 2;
    const Expr count = antialias ? LargestSpread() * width : width;
    const Formula centres(e_, e_.Reshape(Centres().value(), {axis_.to, 1}));
    // Antialiasing widens the filter by as much as the axis shrinks.
    const Formula spread = antialias ? Step().Apply(kMax, Real(1)) : Real(1);
    const Formula taps =
        (centres - spread * Real(width / 2)).Apply(kFloor) + (Iota(count) + 1);
    const Formula inside =
        taps.Apply(kMax, Real(0)).Apply(kMin, Real(axis_.from - 1));
    Formula weights = Weights(((taps - centres) / spread).Apply(kAbs));
    if (excludes) weights = Where(Equal(taps, inside), weights, Real(0));
    if (excludes || antialias)
      weights = weights / weights.Reduce(kReduceSum, {1}, true);

    const int64_t axis = axis_.axis;
    const Shape gathered =
        WithAxis(WithSize(x->shape(), axis, axis_.to), axis + 1, count);
    const Formula neighbours(e_,
                             e_.Op(kGather, {x, inside.To(DType::kI64).value()},
                                   {dtype_, gathered}, {{"axis", axis}}));
    const Formula factors(
        e_,
        e_.Reshape(weights.value(),
                   Joined({axis_.to, count}, Shape(x->rank() - 1 - axis, 1))));
    return (neighbours * factors).Reduce(kReduceSum, {axis + 1}, false).value();
  }

 private:
  bool is_cubic() const { return resize_.attr("mode").text() == "cubic"; }
  Formula Real(const Expr& number) const {
    return Formula(e_, e_.Int(number)).To(dtype_);
  }
  Formula Iota(const Expr& count) const {
    return Formula(e_, e_.Range(count)).To(dtype_);
  }

  // The distance in the input between two neighbours in the output.
  Formula Step() const {
    return axis_.scale > 0 ? Formula(e_, e_.Scalar(1 / axis_.scale, dtype_))
                           : Real(axis_.from) / Real(axis_.to);
  }
  Expr LargestSpread() const {
    return axis_.scale > 0 ? static_cast<int64_t>(std::ceil(1 / axis_.scale))
                           : CeilDiv(axis_.from, axis_.to);
  }

  // Where the output's elements lie in the input.
  Formula Centres() const {
    const std::string_view mode = CoordinateMode(resize_);
    const Formula index = Iota(axis_.to);
    if (mode == "asymmetric") return index * Step();
    if (mode == "align_corners")
      return index * (Real(axis_.from - 1) / Real(Max(axis_.to - 1, 1)));
    const Formula centres = (index + 0.5) * Step() - 0.5;
    return mode == "half_pixel" ? centres
                                : centres * Real(Min(axis_.to - 1, 1));
  }

  Formula Weights(const Formula& d) const {
    if (!is_cubic()) return (1 - d).Apply(kMax, Real(0));
    const double a = resize_.attr("cubic_coeff_a").AsDouble().value_or(-0.75);
    return Where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                 Where(d < 2, (((d - 5) * d + 8) * d - 4) * a, Real(0)));
  }

  Emitter& e_;
  const Node& resize_;
  const ResizedAxis& axis_;
  DType dtype_;
};

}  // namespace

Value* ResizeByProducts(Emitter& e, const Match& m) {
  const Node& resize = m.root();
  const std::string_view mode = CoordinateMode(resize);
  const auto axes = ResizedAxes(e, resize);
  if (!axes || !IsFloat(m.type().dtype) ||
      TextAttribute(resize, "mode", "nearest") == "nearest" ||
      TextAttribute(resize, "keep_aspect_ratio_policy", "stretch") !=
          "stretch" ||
      (mode != "half_pixel" && mode != "pytorch_half_pixel" &&
       mode != "align_corners" && mode != "asymmetric")) {
    return nullptr;
  }
  Value* x = Formula(e, resize.input()).Widened().value();
  for (auto axis = axes->rbegin(); axis != axes->rend(); ++axis)
    x = AxisFilter(e, resize, *axis, x->dtype()).Apply(x);
  return e.Cast(x, m.type().dtype);
}

}  // namespace ferry::onnx_backend
