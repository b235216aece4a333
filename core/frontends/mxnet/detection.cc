// Boxes and regions of interest.

#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Calls `body` for 0, ..., trips - 1. With `initial`, each trip is given the
// result of the one before; without, the results are stacked.
Array Loop(Emitter& emitter, const Expr& trips, const Arg& initial,
           absl::FunctionRef<Array(const Arg& trip, const Array& state)> body) {
  SourceBuilder& builder = emitter.builder();
  std::vector<Arg> args = {trips, Arg()};
  Block region;
  Value* trip = region.AddParam({});
  builder.SetType(trip, Type::Number(DType::kI64));
  Value* state = nullptr;
  if (!initial.is_none()) {
    args.push_back(initial);
    state = region.AddParam({});
    builder.SetType(state, builder.TypeOf(initial));
  }
  const ShapeEnv sizes = builder.sizes();
  Block* outer = builder.SwitchTo(&region);
  const Array result = body(trip, {emitter, state});
  region.results = {emitter.Full({}, true, DType::kBool).value(),
                    result.value()};
  builder.SwitchTo(outer);
  builder.sizes().ForgetSince(sizes);
  Node* loop =
      outer->Append(kLoopOp, std::move(args), {Type()}, builder.location());
  loop->regions.push_back(std::move(region));
  builder.SetType(loop->output(),
                  {result.dtype(), state ? result.shape()
                                         : WithAxis(result.shape(), 0, trips)});
  return {emitter, loop->output()};
}

// Boxes are along the last axis: two coordinates, then two more.
Array First(const Array& boxes) { return boxes.Narrow(-1, 0, 2); }
Array Second(const Array& boxes) { return boxes.Narrow(-1, 2, 2); }

bool IsCentred(const Call& c, std::string_view name,
               std::string_view fallback = "corner") {
  const std::string_view format = c.text(name, fallback);
  if (format != "corner" && format != "center") c.Refuse(name);
  return format == "center";
}

Array ToCorners(const Array& centre, const Array& size) {
  const Array half = size * 0.5;
  return Cat({centre - half, centre + half}, -1);
}

Array Converted(const Array& boxes, bool from_centred, bool to_centred) {
  if (from_centred == to_centred) return boxes;
  const Array first = First(boxes), second = Second(boxes);
  return from_centred ? ToCorners(first, second)
                      : Cat({(first + second) * 0.5, second - first}, -1);
}

Array Area(const Array& low, const Array& high) {
  const Array sides = (high - low).Call("relu"), width = sides.Select(-1, 0);
  return width * sides.Select(-1, 1);
}

Array IntersectionOverUnion(const Array& a, const Array& b) {
  const Array low_a = First(a), high_a = Second(a), low_b = First(b),
              high_b = Second(b);
  const Array low = low_a.Call("maximum", {low_b});
  const Array shared = Area(low, high_a.Call("minimum", {high_b})),
              own = Area(low_a, high_a);
  return (shared > 0).Where(shared / (own + Area(low_b, high_b) - shared), 0);
}

Results BoxIou(const Call& c) {
  const bool centred = IsCentred(c, "format");
  const Shape rows = WithoutAxis(c[0].shape(), c[0].Axis(-1));
  const Array a =
      c[0].Reshape(Joined(Joined(rows, Shape(c[1].Axis(-1), 1)), {4}));
  const Array corners = Converted(a, centred, false);
  return IntersectionOverUnion(corners, Converted(c[1], centred, false));
}

Results BoxDecode(const Call& c) {
  const Array anchors = Converted(c[1], IsCentred(c, "format", "center"), true);
  const std::vector<double> deviations = {c.real("std0", 1), c.real("std1", 1),
                                          c.real("std2", 1), c.real("std3", 1)};
  const Array offsets =
      c[0] * c.emitter().Constant(deviations, IsFloat(c[0].dtype())
                                                  ? c[0].dtype()
                                                  : DType::kF32);
  const Array size = Second(anchors), origin = First(anchors);
  const Array centre = First(offsets) * size + origin;
  Array growth = Second(offsets);
  if (c.real("clip", -1) > 0)
    growth = growth.Call("clamp", {Arg(), c.real("clip")});
  return ToCorners(centre, growth.Call("exp") * size);
}

// Of [batch, boxes, fields], the rows in `order`.
Array Rows(const Array& x, const Array& order) {
  return x.Call("gather",
                {1, order.Unsqueeze(-1).Call(
                        "expand", {Joined(order.shape(), {x.size(2)})})});
}

// The boxes that are kept come first, best first, and rows of -1 fill the rest.
Results BoxNms(const Call& c) {
  Emitter& emitter = c.emitter();
  const Expr count = c[0].size(-2), fields = c[0].size(-1);
  const Array all = c[0].Reshape(
      {Product(SubShape(c[0].shape(), 0, c[0].Axis(-2))), count, fields});
  const int64_t id_field = c.integer("id_index", -1),
                start = c.integer("coord_start", 2);
  const Expr best =
      c.integer("topk", -1) > 0 ? Min(count, c.integer("topk")) : count;
  const Array scores = all.Select(2, c.integer("score_index", 1));
  Array valid = scores > c.real("valid_thresh", 0);
  if (id_field >= 0) {
    valid = valid & all.Select(2, id_field)
                        .To(DType::kI64)
                        .Call("ne", {c.integer("background_id", -1)});
  }
  const Array order =
      valid.Where(scores, -kInfinity).Parts("topk", {best, 1})[1];
  const Array sorted = Rows(all, order), given = sorted.Narrow(2, start, 4);
  const bool centred = IsCentred(c, "in_format");
  const Array boxes = Converted(given, centred, false),
              places = emitter.Iota(best);
  const Array kept =
      Loop(emitter, best, valid.Call("gather", {1, order}),
           [&](const Arg& i, const Array& alive) {
             const auto own = [&](const Array& x) {
               return x.Select(1, i).Unsqueeze(1);
             };
             Array close = IntersectionOverUnion(own(boxes), boxes) >
                           c.real("overlap_thresh", 0.5);
             if (id_field >= 0 && !c.flag("force_suppress")) {
               const Array ids = sorted.Select(2, id_field).To(DType::kI64);
               close = close & ids.Call("eq", {own(ids)});
             }
             close = close & (places > i);
             return alive & ~(close & own(alive));
           });
  // MXNet leaves a box with a negative first coordinate as it is.
  const Array converted = Converted(given, centred, IsCentred(c, "out_format"));
  const Array rows = Cat({sorted.Slice(2, 0, start),
                          (given.Narrow(2, 0, 1) < 0).Where(given, converted),
                          sorted.Slice(2, start + 4, Arg())},
                         2);
  const Array packed = kept.Where(places, places + best).Call("argsort", {1});
  return Rows(kept.Unsqueeze(-1).Where(rows, -1), packed)
      .Call("constant_pad_nd", {Shape{0, 0, 0, count - best}, -1})
      .Reshape(c[0].shape());
}

// A region is (image, left, top, right, bottom). These are for axis 2 or 3.
Array Near(const Array& regions, int64_t axis) {
  return regions.Narrow(-1, 4 - axis, 1);
}
Array Far(const Array& regions, int64_t axis) {
  return regions.Narrow(-1, 6 - axis, 1);
}

// [bins, size]: how much each pixel along an axis adds to each bin's mean.
Array AlignWeights(const Call& c, const Array& region, int64_t axis,
                   int64_t bins) {
  Emitter& emitter = c.emitter();
  const Expr size = c[0].size(axis);
  const Array scaled =
      region * c.real("spatial_scale") - (c.flag("aligned") ? 0.5 : 0.0);
  const Array start = Near(scaled, axis), extent = Far(scaled, axis) - start;
  const Array bin =
      (c.flag("aligned") ? extent : extent.Call("clamp", {1})) / bins;
  const Arg samples = c.integer("sample_ratio", -1) > 0
                          ? Arg(c.integer("sample_ratio"))
                          : Arg(bin.Call("ceil")
                                    .Call("clamp", {1})
                                    .To(DType::kI64)
                                    .Call("item"));
  const Array steps =
      (emitter.Call("arange", {samples}, {{"dtype", region.dtype()}}) + 0.5) /
      samples;
  const Array at =
      ((emitter.Iota(bins, region.dtype()).Unsqueeze(1) + steps) * bin + start)
          .Unsqueeze(-1);
  const Array below = at >= -1, inside = below & (at <= size);
  const Array pixels = emitter.Iota(size, region.dtype());
  const Array tent =
      (-(at.Call("clamp", {0, size - 1}) - pixels).Call("abs") + 1)
          .Call("relu");
  return inside.Where(tent, 0).Call("mean", {1});
}

Array ImageOf(const Call& c, const Array& region) {
  return c[0]
      .Call("index_select",
            {0, region.Narrow(0, 0, 1).To(DType::kI64).Call("clamp", {0})})
      .Select(0, 0);
}

// A region whose image is negative gives zeros.
Array ForEachRegion(const Call& c,
                    absl::FunctionRef<Array(const Array&, const Dims&)> pool) {
  const Dims bins = c.ints("pooled_size", 2, 0);
  if (bins[0] < 1 || bins[1] < 1) return c.Refuse("pooled_size");
  const Array regions = c[1].Reshape({c[1].size(0), 5});
  return Loop(
      c.emitter(), regions.size(0), {}, [&](const Arg& i, const Array&) {
        const Array region = regions.Select(0, i), pooled = pool(region, bins);
        return (region.Select(0, 0) >= 0).Where(pooled, 0);
      });
}

Results RoiAlign(const Call& c) {
  if (c.flag("position_sensitive")) return c.Refuse("position_sensitive");
  return ForEachRegion(c, [&](const Array& region, const Dims& bins) {
    const Array down = AlignWeights(c, region, 2, bins[0]),
                across = AlignWeights(c, region, 3, bins[1]);
    const Array rows = down.Call("matmul", {ImageOf(c, region)});
    return rows.Call("matmul", {across.Call("t")});
  });
}

// [bins, size]: whether each pixel along an axis is in each bin.
Array PoolMembers(const Call& c, const Array& region, int64_t axis,
                  int64_t bins) {
  const Array scaled = region * c.real("spatial_scale");
  const Array rounded =
      (scaled.Call("abs") + 0.5).Call("floor") * scaled.Call("sign");
  const Array start = Near(rounded, axis);
  const Array bin = (Far(rounded, axis) - start + 1).Call("clamp", {1}) / bins;
  const Array index = c.emitter().Iota(bins, region.dtype()).Unsqueeze(1);
  const Array pixels =
      c.emitter().Iota(c[0].size(axis), region.dtype()) - start;
  const Array after = pixels >= (index * bin).Call("floor");
  return after & (pixels < ((index + 1) * bin).Call("ceil"));
}

Results RoiPooling(const Call& c) {
  return ForEachRegion(c, [&](const Array& region, const Dims& bins) {
    const Array down = PoolMembers(c, region, 2, bins[0]),
                across = PoolMembers(c, region, 3, bins[1]);
    const Array image = ImageOf(c, region).Unsqueeze(1);
    const Array rows =
        down.Unsqueeze(-1).Where(image, -kInfinity).Call("amax", {2, true});
    const Array peaks = across.Where(rows, -kInfinity).Call("amax", {3});
    const Array filled = down.Call("any", {1, true});
    return (filled & across.Call("any", {1})).Where(peaks, 0);
  });
}

constexpr Operator kDetectionOperators[] = {
    {"_contrib_box_iou", BoxIou},
    {"_contrib_box_decode", BoxDecode},
    {"_contrib_box_nms|_contrib_box_non_maximum_suppression", BoxNms},
    {"_contrib_ROIAlign", RoiAlign},
    {"ROIPooling", RoiPooling},
};

}  // namespace

std::span<const Operator> DetectionOperators() { return kDetectionOperators; }

}  // namespace ferry::mxnet
