// The operators of the namespace quantized_decomposed, which PT2E quantization
// writes, and products of integers.

#include <algorithm>
#include <limits>

#include "ferry/core/ops/aten/grids.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

bool HasFixedLimits(const Call& c) {
  return c.arg("quant_min").AsInt() && c.arg("quant_max").AsInt();
}

Val QuantizeWhole(const Call& c) {
  const Val x = c.self().Widened();
  const Grid grid = WholeGrid(
      x, c.builder().Tensor(c.arg("scale"), DType::kF32), c.arg("zero_point"));
  if (HasFixedLimits(c)) return ToCodes(x, grid, GivenLimits(c), c.dtype({}));
  const auto limit = [&](const char* name) {
    return c.builder().Tensor(c.arg(name), DType::kI32).View({});
  };
  return Clamp(ToCodes(x, grid, LimitsOf(DType::kI32), DType::kI32),
               limit("quant_min"), limit("quant_max"))
      .To(c.dtype({}));
}

Val DequantizeWhole(const Call& c) {
  const Val codes = c.self();
  const DType result = TypeArgument(c, "out_dtype", DType::kF32);
  c.Check(codes.dtype() == c.dtype({}), "the codes are not of the given type");
  const Val scale = c.builder().Tensor(
      c.arg("scale"), result == DType::kF64 ? result : DType::kF32);
  const Grid grid = WholeGrid(codes, scale, c.arg("zero_point"));
  return FromCodes(codes, grid,
                   HasFixedLimits(c) ? GivenLimits(c) : LimitsOf(codes.dtype()))
      .To(result);
}

// As (codes - zero) * scale in PyTorch, where a difference of bytes wraps.
Val SubtractAndScale(Val codes, Grid grid, CodeLimits limits, DType result) {
  if (grid.scale.dtype() == DType::kF64 && result != DType::kF64)
    grid.scale = grid.scale.To(DType::kF32);
  constexpr CodeLimits kSmall = {-64, 63};
  const bool may_wrap =
      grid.zero && grid.zero.dtype() == codes.dtype() &&
      SizeOf(codes.dtype()) == 1 && !IsKnownWithin(grid.zero, {0, 0}) &&
      (IsUnsigned(codes.dtype()) || limits.low < kSmall.low ||
       limits.high > kSmall.high || !IsKnownWithin(grid.zero, kSmall));
  if (may_wrap) {
    codes = codes - (grid.block > 0 ? grid.zero.Call("repeat_interleave",
                                                     {grid.block, grid.axis})
                                    : grid.zero);
    grid.zero = {};
    limits = LimitsOf(codes.dtype());
  }
  return FromCodes(codes, grid, limits).To(result);
}

Grid ChannelGrid(const Call& c) {
  return GridAlong(c.self(), c.integer("axis"), c.arg("scales"),
                   c.arg("zero_points"));
}

// The parameters broadcast as they are.
Grid TokenGrid(const Call& c) {
  const Val scale = c.tensor("scales"), zero = c.tensor("zero_points");
  Shape shape = c.builder().Broadcast(scale.shape(), zero.shape());
  if (!c.Check(std::ssize(shape) <= c.self().rank(),
               "the scales do not fit the tensor"))
    return {scale, zero};
  shape = Joined(Shape(c.self().rank() - shape.size(), 1), shape);
  return {scale.Expand(shape), zero.Expand(shape)};
}

// Groups of neighbours in the rows of a matrix.
Grid GroupGrid(const Val& matrix, const Val& scale, const Val& zero,
               int64_t group) {
  Builder& b = matrix.builder();
  const Expr width = matrix.size(1);
  if (!b.Check(matrix.rank() == 2 && group > 0,
               "it needs a matrix, and groups of a positive size"))
    return {scale, zero};
  const bool whole = scale.size(-1) == 1 && b.Knows(Ge(group, width));
  const Shape shape = {matrix.size(0), whole ? 1 : FloorDiv(width, group)};
  if (!whole)
    b.Require(Eq(shape[1] * group, width), "the groups must fill a row");
  return {scale.View(shape), zero ? zero.View(shape) : Val(), 1,
          whole ? 0 : group};
}

Grid GroupGrid(const Call& c) {
  return GroupGrid(c.self(), c.tensor("scales"), c.tensor("zero_points"),
                   c.integer("group_size"));
}

// ExecuTorch packs the first of two codes into the high bits of a byte, but the
// first of four into the low ones. Each is stored with an offset.
Val UnpackedCodes(const Val& bytes, int bits) {
  if (bits == 8) return bytes;
  const Val wide = bytes.To(DType::kI32);
  const int levels = 1 << bits;
  std::vector<Val> parts;
  for (int shift = 0; shift < 8; shift += bits)
    parts.push_back(Quotient(wide, 1 << shift).Call("remainder", {levels}));
  if (bits == 4) std::ranges::reverse(parts);
  return (Stack(parts, 2) - levels / 2)
      .To(DType::kI8)
      .View({bytes.size(0), bytes.size(1) * (8 / bits)});
}

template <int kBits>
Val QuantizedEmbedding(const Call& c) {
  const Val scales = c.tensor("weight_scales");
  const CodeLimits limits = {c.integer("weight_quant_min"),
                             c.integer("weight_quant_max")};
  if (c.self().rank() != 2 || (kBits < 8 && c.self().dtype() != DType::kU8))
    return c.Fail("the table must be a matrix of bytes");
  const Val codes = UnpackedCodes(c.self(), kBits);
  const int64_t groups =
      scales.rank() == 2 ? c.builder().Fix(scales.size(1)) : 1;
  const Grid grid =
      GroupGrid(codes, scales, c.tensor("weight_zero_points"),
                groups > 0 ? c.builder().Fix(codes.size(1)) / groups : 0);
  return SubtractAndScale(codes, grid, limits, c.dtype(scales.dtype()))
      .Call("embedding", {c.tensor("indices")});
}

template <bool kSymmetric>
Arg ChooseWholeGrid(const Call& c) {
  Builder& b = c.builder();
  const auto [low, high] = GivenLimits(c);
  c.Check(low < high, "the limits must be in order");
  const Val least = Minimum(c.self().Call("amin"), 0),
            most = Maximum(c.self().Call("amax"), 0);
  const double levels = static_cast<double>(high) - static_cast<double>(low);
  const Val step = kSymmetric ? Maximum(-least, most) / (levels / 2)
                              : (most - least) / levels;
  const Val scale = Maximum(step.To(DType::kF32).View({1}), c.arg("eps"));
  const Val zero =
      kSymmetric ? b.Full({1}, c.dtype({}) == DType::kU8 ? 128 : 0, DType::kI64)
                 : Clamp(low - (least / scale).Call("round").To(DType::kI32),
                         low, high);
  return Tuple({scale.To(DType::kF64), zero.To(DType::kI64)});
}

Arg ChooseTokenGrid(const Call& c) {
  if (c.dtype({}) != DType::kI8) return c.Fail("the codes must be i8");
  Val peak = Abs(c.self()).Call("amax", {Dims{-1}, true});
  if (peak.dtype() == DType::kF16) peak = peak.Widened();
  const Val scale = Clamp(peak, 1e-5, {}) / 127;
  return Tuple({scale, c.builder().Full(scale.shape(), 0, scale.dtype())});
}

Arg ChooseAsymmetricTokenGrid(const Call& c) {
  const auto [low, high] = LimitsOf(DType::kI8);
  const Val least = Minimum(c.self().Call("amin", {Dims{-1}, true}), 0),
            most = Maximum(c.self().Call("amax", {Dims{-1}, true}), 0);
  const Val scale = Clamp((most - least) / (high - low),
                          double{std::numeric_limits<float>::epsilon()}, {});
  const Val below = least / scale, above = most / scale;
  const Val zero =
      Where((low + below) + (high + above) > 0, low - below, high - above);
  return Tuple(
      {scale.To(DType::kF64),
       Clamp(zero.Call("round").To(DType::kI32), low, high).To(DType::kI64)});
}

Val IntegerProduct(const Call& c) {
  const Val a = c.self(), b = c.tensor("mat2");
  c.Check(a.rank() == 2 && b.rank() == 2 && b.dtype() == DType::kI8 &&
              (a.dtype() == DType::kI8 || a.dtype() == DType::kU8),
          "it needs two matrices of bytes, the second with a sign");
  return MatMul(a.To(DType::kI32), b.To(DType::kI32));
}

Val ProductWithBytes(const Call& c) {
  const Val x = c.self().Widened(), codes = c.tensor("mat2");
  const Grid grid = GridAlong(codes, 0, c.tensor("scales").To(x.dtype()), {});
  return x.Call("linear", {FromCodes(codes, grid, LimitsOf(codes.dtype()))})
      .To(c.self().dtype());
}

#define FERRY_LIMITS "int quant_min, int quant_max"
#define FERRY_EMBEDDING(name)                                          \
  "quantized_decomposed::" name                                        \
  "(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, " \
  "int weight_quant_min, int weight_quant_max, Tensor indices, *, "    \
  "ScalarType? dtype=None)"

constexpr OpDef kQuantizationOps[] = {
    Composite("quantized_decomposed::quantize_per_tensor(Tensor input, "
              "Tensor scale, Tensor zero_point, Tensor quant_min, "
              "Tensor quant_max, ScalarType dtype)",
              "f32[6]{0.125,0.375,-0.625,40,-40,1.3}, 0.25, 4, -128, 127, i8; "
              "f32[6], 0.125, 4, 0, 15, u8; f32[4], 0.25, 300, 0, 255, u8; "
              "f32[4], 0.0009765625, 7, -32768, 32767, i16; "
              "f32[4], f64[1]{0.125}, i64[1]{2}, 0, 255, u8; "
              "f32[4], f64[1]{0.125}, i64[1]{2}, i64[1]{-3}, i64[1]{5}, i8",
              QuantizeWhole),
    Composite("quantized_decomposed::dequantize_per_tensor(Tensor input, "
              "Tensor scale, Tensor zero_point, Tensor quant_min, "
              "Tensor quant_max, ScalarType dtype, *, "
              "ScalarType? out_dtype=None)",
              "i8[3]{-128,5,127}, 0.1, 3, -128, 127, i8; "
              "u8[3], 0.1, -7, 0, 255, u8, out_dtype=f16; "
              "i32[2]{100000,-3}, 0.001, 0, -200000, 200000, i32; "
              "u8[3], f64[1]{0.3}, i64[1]{2}, 0, 255, u8",
              DequantizeWhole),
    Composite("quantized_decomposed::quantize_per_channel(Tensor input, "
              "Tensor scales, Tensor zero_points, int axis, " FERRY_LIMITS
              ", ScalarType dtype)",
              "f32[2,3], f32[3]{0.5,0.125,0.25}, i8[3], 1, -127, 127, i8; "
              "f32[2,3], f64[2]{0.3,0.07}, i64[2]{9,100}, 0, 0, 255, u8",
              [](const Call& c) {
                return ToCodes(c.self().Widened(), ChannelGrid(c),
                               GivenLimits(c), c.dtype({}));
              }),
    Composite("quantized_decomposed::dequantize_per_channel(Tensor input, "
              "Tensor scales, Tensor? zero_points, int axis, " FERRY_LIMITS
              ", ScalarType dtype, *, ScalarType? out_dtype=None)",
              "i8[2,3], f64[2]{0.3,0.07}, i64[2], 0, -127, 127, i8; "
              "i8[2,3], f32[3], None, 1, -8, 7, i8; "
              "i8[1,2]{-128,5}, f32[1], i8[1]{3}, 0, -128, 127, i8",
              [](const Call& c) {
                return SubtractAndScale(
                    c.self(), ChannelGrid(c), GivenLimits(c),
                    TypeArgument(c, "out_dtype", DType::kF32));
              }),
    Composite("quantized_decomposed::quantize_per_token(Tensor input, "
              "Tensor scales, Tensor zero_points, " FERRY_LIMITS
              ", ScalarType dtype)",
              "f32[2,3]{0.25,0.75,90,1,-1,0.3}, f32[2,1]{0.5,0.125}, "
              "f32[2,1]{1,0}, -128, 127, i8",
              [](const Call& c) {
                return ToCodesZeroFirst(c.self(), TokenGrid(c), GivenLimits(c),
                                        c.dtype({}));
              }),
    Composite("quantized_decomposed::dequantize_per_token(Tensor input, "
              "Tensor scales, Tensor zero_points, " FERRY_LIMITS
              ", ScalarType dtype, ScalarType output_dtype)",
              "i8[2,2,3], f64[2,2,1], i64[2,2,1], -128, 127, i8, f32; "
              "i8[2,3], f32[2,1], f32[2,1], -128, 127, i8, f32",
              [](const Call& c) {
                return SubtractAndScale(c.self(), TokenGrid(c), GivenLimits(c),
                                        c.arg("output_dtype").dtype());
              }),
    Composite("quantized_decomposed::quantize_per_channel_group(Tensor input, "
              "Tensor scales, Tensor zero_points, " FERRY_LIMITS
              ", ScalarType dtype, int group_size)",
              "f32[1,4], f32[1,2]{0.5,0.125}, i8[1,2], -8, 7, i8, 2",
              [](const Call& c) {
                return ToCodesZeroFirst(c.self(), GroupGrid(c), GivenLimits(c),
                                        c.dtype({}));
              }),
    Composite("quantized_decomposed::dequantize_per_channel_group("
              "Tensor input, Tensor scales, Tensor? zero_points, " FERRY_LIMITS
              ", ScalarType dtype, int group_size, ScalarType output_dtype)",
              "i8[3,4], f32[3,2], i32[3,2], -8, 7, i8, 2, f32; "
              "i8[3,4], f32[3,2], None, -8, 7, i8, 2, f32; "
              "i8[3,4], f32[3,2], f32[3,2], -8, 7, i8, 2, f32",
              [](const Call& c) {
                return SubtractAndScale(c.self(), GroupGrid(c), GivenLimits(c),
                                        c.arg("output_dtype").dtype());
              }),
    Composite("quantized_decomposed::fake_quant_per_channel(Tensor input, "
              "Tensor scales, Tensor zero_points, int axis, " FERRY_LIMITS ")",
              "f32[2,3], f32[2]{0.5,0.125}, i32[2]{0,-3}, 0, -8, 7",
              [](const Call& c) {
                return c.self().Call(
                    "fake_quantize_per_channel_affine",
                    {c.tensor("scales"),
                     c.tensor("zero_points").To(DType::kI32), c.arg("axis"),
                     c.arg("quant_min"), c.arg("quant_max")});
              }),
    Composite("quantized_decomposed::choose_qparams(Tensor input, " FERRY_LIMITS
              ", float eps, ScalarType dtype)",
              "f32[2,3], 0, 255, 0.0001, u8; f32[2]{0,0}, -128, 127, 0.01, i8",
              ChooseWholeGrid<false>),
    Composite("quantized_decomposed::choose_qparams_symmetric(Tensor "
              "input, " FERRY_LIMITS ", float eps, ScalarType dtype)",
              "f32[2,3], 0, 255, 0.0001, u8; f32[3], -127, 127, 0.0001, i8",
              ChooseWholeGrid<true>),
    Composite("quantized_decomposed::choose_qparams_per_token(Tensor input, "
              "ScalarType dtype)",
              "f32[2,3], i8", ChooseTokenGrid),
    Composite("quantized_decomposed::choose_qparams_per_token_asymmetric|"
              "_choose_qparams_per_token_asymmetric_impl(Tensor input, "
              "ScalarType dtype)",
              "f32[2,4], i8", ChooseAsymmetricTokenGrid),
    Composite("quantized_decomposed::convert_element_type(Tensor input, "
              "ScalarType dtype)",
              "f32[3], f16",
              [](const Call& c) { return c.self().To(c.dtype({})); }),
    // ExecuTorch defines these three.
    Composite(FERRY_EMBEDDING("embedding_byte"),
              "i8[3,4], f32[3,2], None, -128, 127, i64[5]{2,0,1,1,2}; "
              "i8[3,4], f32[3], f32[3], -128, 127, i64[1]{1}",
              QuantizedEmbedding<8>),
    Composite(FERRY_EMBEDDING("embedding_4bit"),
              "u8[1,2]{31,200}, f32[1,2], None, -8, 7, i64[1]{0}",
              QuantizedEmbedding<4>),
    Composite(FERRY_EMBEDDING("embedding_2bit"),
              "u8[1,2]{27,200}, f32[1,2], None, -2, 1, i64[1]{0}",
              QuantizedEmbedding<2>),
    Composite("_int_mm(Tensor self, Tensor mat2)",
              "i8[2,2]{127,-128,5,100}, i8[2,3]{127,-128,3,127,-128,-7}; "
              "u8[1,2]{255,254}, i8[2,1]{127,126}",
              IntegerProduct),
    Composite("_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales)",
              "f32[2,16], i8[4,16], f32[4]", ProductWithBytes),
};
#undef FERRY_EMBEDDING
#undef FERRY_LIMITS

}  // namespace

std::span<const OpDef> QuantizationOps() { return kQuantizationOps; }

}  // namespace ferry::ops
