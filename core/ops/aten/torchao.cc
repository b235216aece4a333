// torchao's operators, which have a scale for each block of a tensor.

#include <limits>

#include "ferry/core/ops/aten/grids.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// How `block_size` divides a tensor.
struct Blocking {
  Shape counts;       // Of blocks, on each axis.
  Dims blocked;       // The axes with several blocks of several elements.
  Shape split;        // The tensor's shape, with two axes for each of those.
  Dims reduced;       // The axes of `split` that run through a block.
  int64_t block = 0;  // On the last blocked axis.

  Shape SplitCounts() const {
    Shape shape = split;
    for (const int64_t axis : reduced) shape[axis] = 1;
    return shape;
  }
};

// Unless it must be `exact`, a block that may span its axis counts as one of
// several.
Blocking BlockingOf(const Call& c, bool exact = false) {
  Builder& b = c.builder();
  const Val x = c.self();
  const Shape sizes = c.sizes("block_size");
  Blocking blocking;
  if (!c.Check(std::ssize(sizes) == x.rank(),
               "block_size needs a size for each axis"))
    return blocking;
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Condition spans = Eq(sizes[i], x.size(i));
    if (sizes[i] == 1) {
      blocking.counts.push_back(x.size(i));
    } else if (exact ? b.Choose(spans) : b.Knows(spans)) {
      blocking.counts.emplace_back(1);
    } else {
      blocking.block = b.Fix(sizes[i]);
      if (!c.Check(blocking.block > 0, "a block is empty")) return {};
      blocking.counts.push_back(FloorDiv(x.size(i), blocking.block));
      b.Require(Eq(blocking.counts.back() * blocking.block, x.size(i)),
                "the blocks must fill the axis");
      blocking.blocked.push_back(i);
      blocking.split.push_back(blocking.counts.back());
    }
    if (sizes[i] != 1) blocking.reduced.push_back(std::ssize(blocking.split));
    blocking.split.push_back(sizes[i] == 1 ? x.size(i) : sizes[i]);
  }
  return blocking;
}

// Calls `convert(tensor, grid)`. A grid has blocks on one axis at most.
template <typename Converter>
Val ByBlocks(const Call& c, const Val& scale, const Converter& convert) {
  const Blocking blocking = BlockingOf(c);
  const bool splits = blocking.blocked.size() > 1;
  const Shape shape = splits ? blocking.SplitCounts() : blocking.counts;
  const Val x = c.self(), zero = c.tensor("zero_point");
  Grid grid = {scale.View(shape), zero ? zero.View(shape) : Val()};
  if (splits) return convert(x.View(blocking.split), grid).View(x.shape());
  if (!blocking.blocked.empty()) {
    grid.axis = blocking.blocked[0];
    grid.block = blocking.block;
  }
  return convert(x, grid);
}

double LargestFloat8(const Call& c, DType dtype) {
  using enum DType;
  c.Check(dtype >= kF8E4M3 && dtype <= kF8E5M2Uz, "the type must be a float8");
  return dtype == kF8E4M3 ? 448 : dtype == kF8E4M3Uz ? 240 : 57344;
}

CodeLimits AffineLimits(const Call& c, DType dtype) {
  CodeLimits whole = LimitsOf(dtype);
  if (!IsInteger(dtype)) {
    whole.high = static_cast<int64_t>(LargestFloat8(c, dtype));
    whole.low = -whole.high;
  }
  return {c.integer("quant_min", whole.low),
          c.integer("quant_max", whole.high)};
}

Val QuantizeAffine(const Call& c) {
  const DType dtype = c.arg("output_dtype").dtype();
  return ByBlocks(c, c.tensor("scale"), [&](const Val& x, const Grid& grid) {
    return ToCodes(x, grid, AffineLimits(c, dtype), dtype);
  });
}

Val DequantizeAffine(const Call& c) {
  const DType result = TypeArgument(c, "output_dtype", DType::kF32);
  const Val given = c.tensor("scale"),
            scale = given.dtype() == result ? given : given.To(DType::kF32);
  return ByBlocks(c, scale,
                  [&](const Val& codes, const Grid& grid) {
                    return FromCodes(codes, grid,
                                     AffineLimits(c, codes.dtype()));
                  })
      .To(result);
}

Arg ChooseAffine(const Call& c) {
  using enum DType;
  const Val x = c.self();
  const bool keep = c.flag("keepdim");
  const Blocking blocking = BlockingOf(c, /*exact=*/!keep);
  const auto [low, high] = AffineLimits(c, c.arg("target_dtype").dtype());
  const auto lowest = static_cast<double>(low),
             highest = static_cast<double>(high);
  const auto extreme = [&](const char* which) {
    const Val found = x.View(blocking.split).Call(which, {blocking.reduced});
    return keep ? found.View(blocking.counts) : found;
  };
  const Val least = Minimum(extreme("amin"), 0),
            most = Maximum(extreme("amax"), 0);
  const std::string_view mapping = c.text("mapping_type");
  const bool asymmetric = mapping == "ASYMMETRIC";
  if (!asymmetric && mapping != "SYMMETRIC" &&
      mapping != "SYMMETRIC_NO_CLIPPING_ERR")
    return c.Fail("the mapping type is unknown");
  if (!asymmetric && !c.has("zero_point_dtype"))
    return c.builder().Unsupported("a symmetric mapping without a zero type");
  Val scale;
  if (asymmetric) {
    scale = (most - least) / (highest - lowest);
  } else if (mapping == "SYMMETRIC") {
    scale = Maximum(-least, most) / ((highest - lowest) / 2);
  } else {
    scale =
        Where(least / lowest > most / highest, least / lowest, most / highest);
  }
  const double smallest =
      x.dtype() == kF16 ? 0x1p-14 : double{std::numeric_limits<float>::min()};
  scale = Clamp(scale, c.real("eps", smallest), {});
  const Val zero =
      asymmetric
          ? Clamp((low - (least / scale).Call("round")).To(kI32), low, high)
          : c.builder().Full(scale.shape(),
                             static_cast<int64_t>((lowest + highest + 1) / 2),
                             kI32);
  return Tuple({scale.To(TypeArgument(c, "scale_dtype", x.dtype())),
                zero.To(TypeArgument(c, "zero_point_dtype", kI32))});
}

DType Float8Of(const Call& c) {
  return TypeArgument(c, "float8_dtype", DType::kF8E4M3);
}

// Scales for blocks of any shape, repeated so that they broadcast.
Val Float8Scale(const Call& c) {
  const Val x = c.self();
  Val scale = c.tensor("scale");
  for (int64_t i = 0; scale.rank() == x.rank() && i < x.rank(); ++i) {
    if (scale.size(i) == 1 || c.builder().Knows(Eq(scale.size(i), x.size(i))))
      continue;
    scale = scale.Call("repeat_interleave",
                       {FloorDiv(x.size(i), Max(scale.size(i), 1)), i});
  }
  return scale;
}

Val ChooseFloat8Scale(const Call& c) {
  if (c.has("scale_dtype") && c.arg("scale_dtype").dtype() != DType::kF32)
    return c.builder().Unsupported("a scale other than f32");
  const Blocking blocking = BlockingOf(c);
  Val peak =
      Abs(c.self().View(blocking.split)).Call("amax", {blocking.reduced, true});
  if (c.has("hp_value_lb") || c.has("hp_value_ub"))
    peak = Clamp(peak, c.arg("hp_value_lb"), c.arg("hp_value_ub"));
  return (peak / LargestFloat8(c, Float8Of(c)))
      .View(blocking.counts)
      .To(DType::kF32);
}

Val QuantizeFloat8(const Call& c) {
  const double largest = LargestFloat8(c, Float8Of(c));
  return Clamp(c.self().To(DType::kF32) / Float8Scale(c), -largest, largest)
      .To(Float8Of(c));
}

Val DequantizeFloat8(const Call& c) {
  return (c.self().To(DType::kF32) * Float8Scale(c))
      .To(TypeArgument(c, "output_dtype", DType::kF32));
}

constexpr OpDef kTorchAoOps[] = {
    Composite("torchao::quantize_affine(Tensor input, int[] block_size, "
              "Tensor scale, Tensor? zero_point, ScalarType output_dtype, "
              "Scalar? quant_min=None, Scalar? quant_max=None)",
              "f32[3,4], [1,2], f32[3,2]{0.5,0.25,0.125,1,0.5,0.25}, i8[3,2], "
              "i8, -8, 7; "
              "f32[2,3], [1,3], f32[2]{0.25,0.125}, i32[2]{100,3}, u8",
              QuantizeAffine),
    Composite("torchao::dequantize_affine(Tensor input, int[] block_size, "
              "Tensor scale, Tensor? zero_point, ScalarType input_dtype, "
              "Scalar? quant_min=None, Scalar? quant_max=None, "
              "ScalarType? output_dtype=None)",
              "i8[3,4], [1,2], f32[3,2], i8[3,2], i8, -8, 7; "
              "u8[4,4], [2,2], f32[2,2], i32[2,2], u8; "
              "i8[2,3], [2,3], f32[], None, i8, output_dtype=f16",
              DequantizeAffine),
    Composite(
        "torchao::choose_qparams_affine(Tensor input, str mapping_type, "
        "int[] block_size, ScalarType target_dtype, "
        "Scalar? quant_min=None, Scalar? quant_max=None, "
        "float? eps=None, ScalarType? scale_dtype=None, "
        "ScalarType? zero_point_dtype=None, bool keepdim=False)",
        "f32[2,3], \"ASYMMETRIC\", [1,3], u8; "
        "f32[3,4], \"SYMMETRIC\", [1,2], i8, -8, 7, 0.125, f32, i8, True; "
        "f32[2,3], \"SYMMETRIC_NO_CLIPPING_ERR\", [2,3], i8, -8, 7, "
        "zero_point_dtype=i32",
        ChooseAffine),
    Composite("torchao::choose_scale_float8(Tensor tensor, int[] block_size, "
              "ScalarType? float8_dtype=None, ScalarType? scale_dtype=None, "
              "float? hp_value_lb=None, float? hp_value_ub=None)",
              "f32[3,4], [1,2]; f32[2,3], [1,3], hp_value_ub=0.5",
              ChooseFloat8Scale),
    Composite("torchao::quantize_affine_float8_non_decomposed(Tensor tensor, "
              "Tensor scale, ScalarType? float8_dtype=None)",
              "f32[2,3], f32[2,1]{0.25,0.001953125}, f8e4m3fnuz",
              QuantizeFloat8),
    Composite("torchao::dequantize_affine_float8_non_decomposed(Tensor tensor, "
              "Tensor scale, ScalarType? output_dtype=None)",
              "f32[3,4], f32[3,2]", DequantizeFloat8),
};

}  // namespace

std::span<const OpDef> TorchAoOps() { return kTorchAoOps; }

}  // namespace ferry::ops
