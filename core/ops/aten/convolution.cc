// Convolutions, and sliding blocks.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The padding on both sides of each axis, for numbers or for "same" and
// "valid".
Dims PadsOf(const Call& c, const Val& weight, const Dims& dilation) {
  const int64_t n = std::ssize(dilation);
  Dims pads(2 * n, 0);
  for (int64_t i = 0; i < n; ++i) {
    if (c.arg("padding").is_list()) {
      pads[i] = pads[n + i] = c.ints("padding", n)[i];
    } else if (c.text("padding") == "same") {
      const Expr kernel = c.builder().Fix(weight.size(i + 2));
      const int64_t total = c.builder().Fix((kernel - 1) * dilation[i]);
      pads[i] = total / 2;
      pads[n + i] = total - pads[i];
    } else {
      c.Check(c.text("padding") == "valid", "unknown padding");
    }
  }
  return pads;
}

Val Convolve(const Call& c, bool transposed) {
  const Val weight = c.tensor("weight"), bias = c.tensor("bias");
  const int64_t n = weight.rank() - 2;
  const bool batched = c.self().rank() != n + 1;
  const Val x = batched ? c.self() : c.self().Unsqueeze(0);
  const Dims stride = c.ints("stride", n), dilation = c.ints("dilation", n);
  const Dims pads = PadsOf(c, weight, dilation);
  const Val y = transposed
                    ? x.Call("ferry::conv_transpose",
                             {weight, bias, stride, pads, dilation,
                              c.integer("groups"), c.ints("output_padding", n)})
                    : x.Call("ferry::conv", {weight, bias, stride, pads,
                                             dilation, c.integer("groups")});
  return batched ? y : y.Squeeze(0);
}

// From [..., h, w] to [..., kernel h, kernel w, blocks down, blocks across].
Val Blocks(const Call& c, Val x) {
  const Dims kernel = c.ints("kernel_size", 2),
             dilation = c.ints("dilation", 2);
  const int64_t first = x.rank() - 2;
  for (int i = 0; i < 2; ++i) {
    x = x.Call("unfold", {first + i, dilation[i] * (kernel[i] - 1) + 1,
                          c.ints("stride", 2)[i]})
            .Slice(-1, 0, kToEnd, dilation[i]);
  }
  return x.Call("movedim", {Dims{-2, -1}, Dims{-4, -3}});
}

Val Unfold(const Call& c) {
  const Dims pad = c.ints("padding", 2);
  const Val x =
      c.self().Call("constant_pad_nd", {Dims{pad[1], pad[1], pad[0], pad[0]}});
  return Blocks(c, x).Call("flatten", {-2, -1}).Call("flatten", {-4, -2});
}

// Adds each element to the place that Unfold would have taken it from.
Val Fold(const Call& c) {
  Builder& b = c.builder();
  const Dims pad = c.ints("padding", 2), kernel = c.ints("kernel_size", 2);
  const Shape size = c.sizes("output_size");
  if (size.size() != 2) return c.Fail("the output needs two sizes");
  const Shape padded = {size[0] + 2 * pad[0], size[1] + 2 * pad[1]};
  const Val places = Blocks(c, b.Iota(Product(padded)).View(padded)).Flatten();
  const Val x = c.self()
                    .Call("unflatten", {-2, Dims{-1, kernel[0] * kernel[1]}})
                    .Call("flatten", {-2, -1});
  return b
      .Full(WithSize(x.shape(), x.rank() - 1, Product(padded)), 0, x.dtype())
      .Call("index_add", {-1, places, x})
      .Call("unflatten", {-1, padded})
      .Call("constant_pad_nd", {Dims{-pad[1], -pad[1], -pad[0], -pad[0]}});
}

constexpr OpDef kConvolutionOps[] = {
    Composite(
        "conv1d|conv2d|conv3d(Tensor input, Tensor weight, Tensor? bias=None, "
        "int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1)",
        "f32[2,5], f32[2,2,2]; "
        "conv2d: f32[1,2,4,3], f32[4,1,2,2], f32[4], [2,1], [1,0], [1,2], 2; "
        "conv3d: f64[1,1,2,2,3], f64[2,1,2,1,2]",
        [](const Call& c) { return Convolve(c, false); }),
    Composite(
        "conv1d|conv2d|conv3d(Tensor input, Tensor weight, Tensor? bias=None, "
        "int[1] stride=1, str padding='valid', int[1] dilation=1, "
        "int groups=1)",
        "f32[1,1,5], f32[2,1,4], None, [1], \"same\"",
        [](const Call& c) { return Convolve(c, false); }),
    Composite("conv_transpose1d|conv_transpose2d|conv_transpose3d("
              "Tensor input, Tensor weight, Tensor? bias=None, "
              "int[1] stride=1, int[1] padding=0, int[1] output_padding=0, "
              "int groups=1, int[1] dilation=1)",
              "f32[1,2,3], f32[2,2,3], f32[4], [2], [1], [1], 2; "
              "f32[1,1,3], f32[1,1,2], None, [1], [0], [1], 1, [2]; "
              "conv_transpose2d: f32[1,2,2], f32[1,1,2,2], None, [2,1]",
              [](const Call& c) { return Convolve(c, true); }),
    Composite("convolution|_convolution(Tensor input, Tensor weight, "
              "Tensor? bias, int[] stride, int[] padding, int[] dilation, "
              "bool transposed, int[] output_padding, int groups, "
              "bool benchmark=False, bool deterministic=False, "
              "bool cudnn_enabled=True, bool allow_tf32=True)",
              "f32[1,1,4], f32[2,1,2], None, [2], [1], [1], False, [0], 1",
              [](const Call& c) { return Convolve(c, c.flag("transposed")); }),
    Composite("im2col(Tensor self, int[2] kernel_size, int[2] dilation, "
              "int[2] padding, int[2] stride)",
              "f32[1,2,3,3], [2,2], [1,2], [1,0], [2,1]", Unfold),
    Composite("col2im(Tensor self, int[2] output_size, int[2] kernel_size, "
              "int[2] dilation, int[2] padding, int[2] stride)",
              "f32[1,4,8], [3,3], [2,2], [1,1], [1,0], [1,1]", Fold),
};

}  // namespace

std::span<const OpDef> ConvolutionOps() { return kConvolutionOps; }

}  // namespace ferry::ops
