// Operators that round floats to a grid and give floats, as in
// quantization-aware training.

#include <cmath>
#include <optional>

#include "ferry/core/ops/aten/grids.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Along `axis` if the operator has one.
Grid FakeGrid(const Call& c, const Arg& zero) {
  Grid grid = c.has("axis")
                  ? GridAlong(c.self(), c.integer("axis"), c.arg("scale"), zero)
                  : WholeGrid(c.self(), c.arg("scale"), zero);
  grid.scale = grid.scale.To(DType::kF32);
  // Only a zero point for each channel keeps its fraction.
  if (!c.has("axis") && IsFloat(grid.zero.dtype()))
    grid.zero = grid.zero.To(DType::kI32);
  return grid;
}

Val RoundedToGrid(const Val& x, const Grid& grid, CodeLimits limits) {
  if (IsFloat(grid.zero.dtype())) {
    const Val codes = ToCodesZeroFirst(x.Widened(), grid, limits, DType::kF32);
    return ((codes - grid.zero) * grid.scale).To(x.dtype());
  }
  DType dtype = limits.low >= 0 ? DType::kU8 : DType::kI8;
  if (limits.low < LowestInteger(dtype) ||
      limits.high > HighestInteger(dtype) ||
      !IsKnownWithin(grid.zero, LimitsOf(dtype)))
    dtype = DType::kI32;
  return FromCodes(ToCodes(x.Widened(), grid, limits, dtype), grid, limits)
      .To(x.dtype());
}

// Where rounding needs no clamp, and so passes a gradient.
Val WithinGrid(const Val& x, const Grid& grid, CodeLimits limits) {
  const Val steps = x.Widened() * (1 / grid.scale);
  const Val codes = IsFloat(grid.zero.dtype())
                        ? (steps + grid.zero).Call("round")
                        : steps.Call("round") + grid.zero;
  return (codes >= limits.low) & (codes <= limits.high);
}

// A module's switch, which is a tensor of one integer.
class Switch {
 public:
  explicit Switch(const Val& flag) : flag_(flag) {
    if (IsKnownWithin(flag, {0, 0})) known_ = false;
    if (IsKnownWithin(flag, {1, 1})) known_ = true;
  }

  bool is(bool on) const { return known_ == on; }
  Val Pick(const Val& on, const Val& off) const {
    if (known_) return *known_ ? on : off;
    return Where(flag_.View({}).To(DType::kBool), on, off);
  }

 private:
  Val flag_;
  std::optional<bool> known_;
};

Val FakeQuantize(const Call& c) {
  return RoundedToGrid(c.self(), FakeGrid(c, c.arg("zero_point")),
                       GivenLimits(c));
}

Arg FakeQuantizeWithMask(const Call& c) {
  const Val x = c.self(), rounded = FakeQuantize(c),
            mask =
                WithinGrid(x, FakeGrid(c, c.arg("zero_point")), GivenLimits(c));
  if (!c.has("fake_quant_enabled")) return Tuple({rounded, mask});
  const Switch enabled(c.tensor("fake_quant_enabled"));
  return Tuple(
      {enabled.Pick(rounded, x),
       enabled.Pick(mask, c.builder().Full(x.shape(), true, DType::kBool))});
}

Val FakeQuantizeLearned(const Call& c) {
  const auto [low, high] = GivenLimits(c);
  const Val zero =
      Clamp(c.tensor("zero_point").Call("round").To(DType::kI32), low, high);
  return RoundedToGrid(c.self(), FakeGrid(c, zero), {low, high});
}

// FBGEMM's choice for a range of f32, with its roundings.
Grid GridForRange(Val least, Val most, CodeLimits limits, bool symmetric) {
  using enum DType;
  constexpr double kSmallestScale = 6.1e-5F;
  const auto low = static_cast<double>(limits.low),
             high = static_cast<double>(limits.high);
  const Val centred = (least < 0) & (most > 0);
  if (symmetric) {
    const double half = std::floor((high - low) / 2);
    const Val step = Maximum(least / -(half + 1), most / half);
    least = Where(centred, step * -(half + 1), least);
    most = Where(centred, step * half, most);
  }
  least = Minimum(least, 0);
  most = Maximum(most, 0);
  Val scale = ((most.To(kF64) - least.To(kF64)) / (high - low)).To(kF32);
  scale = Where(IsInf(1 / scale), 0.1, scale);
  const Val tiny = scale < kSmallestScale, gain = kSmallestScale / scale;
  const double span = kSmallestScale * (high - low);
  const Val wide_least =
      Where(Equal(most, 0) & (least < 0), -span, least * gain);
  most = Where(tiny, Where(Equal(least, 0), span, most * gain), most);
  least = Where(tiny, wide_least, least);
  scale = Maximum(scale, kSmallestScale);
  const Val below = least.To(kF64) / scale.To(kF64),
            above = most.To(kF64) / scale.To(kF64);
  Val zero = Where(Abs(below) + std::abs(low) < Abs(above) + std::abs(high),
                   low - below, high - above);
  if (symmetric) zero = Where(centred, (low + high) / 2, zero);
  return {scale, Clamp(zero.Call("round").To(kI32), limits.low, limits.high)};
}

// What an observer with a fake quantizer gives, and its new state.
struct Observation {
  Val output, mask, least, most, scale, zero;
};

Observation Observe(const Call& c, bool with_mask) {
  const Val x = c.self();
  const Switch observing(c.tensor("observer_on")),
      rounding(c.tensor("fake_quant_on"));
  const bool by_row = c.flag("per_row_fake_quant");
  const int64_t axis = c.integer("ch_axis");
  if (observing.is(true)) {
    c.Fail(
        "the observer is on, so each call would change the ranges. Call "
        "model.apply(torch.ao.quantization.disable_observer) before saving");
  }
  Observation seen = {.least = c.tensor("running_min"),
                      .most = c.tensor("running_max")};
  const auto averaged = [&](const Val& running, const char* extreme) {
    const Val rows =
        by_row ? x.MoveAxis(axis, 0).Unsqueeze(-1).Call("flatten", {1})
               : x.Flatten();
    const Val now = rows.Call(extreme, {Dims{-1}})
                        .To(running.dtype())
                        .View(running.shape());
    return observing.Pick(
        Where(IsInf(running), now,
              running + (now - running) * c.arg("averaging_const")),
        running);
  };
  if (!observing.is(false)) {
    seen.least = averaged(seen.least, "amin");
    seen.most = averaged(seen.most, "amax");
  }
  const Grid chosen =
      GridForRange(seen.least.To(DType::kF32), seen.most.To(DType::kF32),
                   GivenLimits(c), c.flag("symmetric_quant"));
  const auto stored = [&](const Val& fresh, const Val& old) {
    return rounding.Pick(fresh.To(old.dtype()).View(old.shape()), old);
  };
  seen.scale = stored(chosen.scale, c.tensor("scale"));
  seen.zero = stored(chosen.zero, c.tensor("zero_point"));
  const Grid grid = by_row ? GridAlong(x, axis, chosen.scale, chosen.zero)
                           : WholeGrid(x, chosen.scale, chosen.zero);
  seen.output = rounding.Pick(RoundedToGrid(x, grid, GivenLimits(c)), x);
  if (with_mask) {
    seen.mask = rounding.Pick(WithinGrid(x, grid, GivenLimits(c)),
                              c.builder().Full(x.shape(), true, DType::kBool));
  }
  return seen;
}

Observation ObserveInPlace(const Call& c, bool with_mask) {
  const Observation seen = Observe(c, with_mask);
  // The same ranges give the scales that the module holds already.
  if (Switch(c.tensor("observer_on")).is(false)) return seen;
  c.tensor("running_min").Call("copy_", {seen.least});
  c.tensor("running_max").Call("copy_", {seen.most});
  c.tensor("scale").Call("copy_", {seen.scale});
  c.tensor("zero_point").Call("copy_", {seen.zero});
  return seen;
}

#define FERRY_GRID "(Tensor self, Tensor scale, Tensor zero_point, "
#define FERRY_OBSERVER(name)                                         \
  name "(Tensor self, Tensor observer_on, Tensor fake_quant_on, "    \
       "Tensor running_min, Tensor running_max, Tensor scale, "      \
       "Tensor zero_point, float averaging_const, int quant_min, "   \
       "int quant_max, int ch_axis, bool per_row_fake_quant=False, " \
       "bool symmetric_quant=False)"

constexpr OpDef kFakeQuantizationOps[] = {
    Composite("fake_quantize_per_tensor_affine" FERRY_GRID
              "int quant_min, int quant_max)",
              "f32[6], 0.25, 2, 0, 7; "
              "f32[6], f32[1]{0.125}, i32[1]{-3}, -128, 127; "
              "f32[3], 0.0009765625, 9, 0, 65535",
              FakeQuantize),
    Composite("fake_quantize_per_channel_affine" FERRY_GRID
              "int axis, int quant_min, int quant_max)",
              "f32[2,3], f32[2]{0.5,0.125}, i32[2]{0,-3}, 0, -8, 7; "
              "f32[2,3], f32[3]{0.5,0.125,0.25}, f32[3]{1,2.25,0}, 1, 0, 7",
              FakeQuantize),
    Composite("fake_quantize_per_tensor_affine_cachemask" FERRY_GRID
              "int quant_min, int quant_max)",
              "f32[6], 0.25, 2, 0, 7", FakeQuantizeWithMask),
    Composite("_fake_quantize_per_tensor_affine_cachemask_tensor_"
              "qparams" FERRY_GRID
              "Tensor fake_quant_enabled, int quant_min, int quant_max)",
              "f32[6], f32[1]{0.25}, i32[1]{2}, i64[1]{1}, 0, 7; "
              "f32[3], f32[1]{0.25}, i32[1]{2}, i64[1]{0}, 0, 7",
              FakeQuantizeWithMask),
    Composite("fake_quantize_per_channel_affine_cachemask" FERRY_GRID
              "int axis, int quant_min, int quant_max)",
              "f32[2,3], f32[2]{0.5,0.125}, i32[2]{0,-3}, 0, -8, 7",
              FakeQuantizeWithMask),
    Composite("_fake_quantize_learnable_per_tensor_affine" FERRY_GRID
              "int quant_min, int quant_max, float grad_factor=1.0)",
              "f32[6], f32[1]{0.25}, f32[1]{1.75}, 0, 7", FakeQuantizeLearned),
    Composite("_fake_quantize_learnable_per_channel_affine" FERRY_GRID
              "int axis, int quant_min, int quant_max, float grad_factor=1.0)",
              "f32[2,3], f32[2]{0.5,0.125}, f32[2]{1.25,-20}, 0, -8, 7",
              FakeQuantizeLearned),
    Composite(FERRY_OBSERVER("fused_moving_avg_obs_fake_quant"),
              "f32[6], i64[1]{0}, i64[1]{1}, f32[1]{-1}, f32[1]{1.5}, "
              "f32[1]{1}, i32[1]{0}, 0.01, 0, 127, -1; "
              "f32[2,3], i64[1]{1}, i64[1]{1}, f32[2]{-1,inf}, "
              "f32[2]{1.5,-inf}, f32[2]{1,1}, i32[2]{0,0}, 0.25, -128, 127, 0, "
              "True, True",
              [](const Call& c) { return ObserveInPlace(c, false).output; }),
    Composite(FERRY_OBSERVER("_fused_moving_avg_obs_fq_helper"),
              "f32[6], i64[1]{0}, i64[1]{1}, f32[1]{-1}, f32[1]{0.5}, "
              "f32[1]{1}, i32[1]{0}, 0.01, 0, 255, -1; "
              "f32[3], i64[1]{0}, i64[1]{0}, f32[1]{-1}, f32[1]{0.5}, "
              "f32[1]{1}, i32[1]{0}, 0.01, 0, 255, -1",
              [](const Call& c) {
                const Observation seen = ObserveInPlace(c, true);
                return Tuple({seen.output, seen.mask});
              }),
    Composite(FERRY_OBSERVER("_fused_moving_avg_obs_fq_helper_functional"),
              "f32[5,1], i64[1]{0}, i64[1]{1}, "
              "f32[5]{-1,0,-0.001953125,0.5,-0.0009765625}, "
              "f32[5]{3,0,0,2,0.00390625}, f32[5], i32[5], 0.01, 0, 255, 0, "
              "True",
              [](const Call& c) {
                const Observation seen = Observe(c, true);
                return Tuple({seen.output, seen.mask, seen.least, seen.most,
                              seen.scale, seen.zero});
              }),
};
#undef FERRY_OBSERVER
#undef FERRY_GRID

}  // namespace

std::span<const OpDef> FakeQuantizationOps() { return kFakeQuantizationOps; }

}  // namespace ferry::ops
