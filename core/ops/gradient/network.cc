// Gradients of the layers that stay whole.

#include "ferry/core/ops/aten/resampling.h"
#include "ferry/core/ops/gradient/pullback.h"

namespace ferry::ops::gradient {
namespace {

void MatrixProduct(const Step& s) {
  const Val a = s.self(), b = s.tensor("other"), g = s.gradient();
  s.Pass(a, [&] { return MatMul(g, b.Transpose(-2, -1)); });
  s.Pass(b, [&] {
    if (b.rank() > 2) return MatMul(a.Transpose(-2, -1), g);
    // One product, and not one for each matrix of the batch.
    return MatMul(a.Call("flatten", {0, -2}).Transpose(0, 1),
                  g.Call("flatten", {0, -2}));
  });
}

void Affine(const Step& s) {
  const Val g = s.gradient();
  s.Pass("self", [&] { return MatMul(g, s.tensor("weight")); });
  s.Pass("weight", [&] { return MatMul(g.Transpose(0, 1), s.self()); });
  s.Pass("bias", [&] { return g; });
}

// Sums all axes but that of the channels.
Val ByChannel(const Val& x) {
  Dims axes = x.AllAxes();
  std::erase(axes, 1);
  return x.Sum(axes);
}

// The gradient of the step's input, over which `weight` has slid.
Val Spread(const Step& s, const Val& g, const Val& weight, int64_t groups) {
  const Val x = s.self();
  const int64_t n = x.rank() - 2;
  const Dims stride = s.ints("stride", n), dilation = s.ints("dilation", n),
             pads = s.ints("pads", 2 * n);
  // The last window may stop short of the end. If the sizes do not tell by how
  // much, the most is added, and the excess cut off.
  Dims extra;
  for (int64_t i = 0; i < n; ++i) {
    const Expr covered = (g.size(i + 2) - 1) * stride[i] +
                         (weight.size(i + 2) - 1) * dilation[i] + 1;
    extra.push_back(
        s.builder()
            .Simplify(x.size(i + 2) + pads[i] + pads[n + i] - covered)
            .AsInt()
            .value_or(stride[i] - 1));
  }
  Val spread = g.Call("ferry::conv_transpose",
                      {weight, {}, stride, pads, dilation, groups, extra});
  for (int64_t axis = 2; axis < x.rank(); ++axis)
    spread = Cropped(spread, axis, 0, x.size(axis));
  return spread;
}

// The gradient of the weight: each element of `coarse` times the window of
// `fine` that belongs to it.
Val Correlated(const Step& s, const Val& fine, const Val& coarse) {
  Builder& b = s.builder();
  const Val weight = s.tensor("weight");
  const int64_t n = weight.rank() - 2, groups = s.integer("groups");
  const Dims stride = s.ints("stride", n), dilation = s.ints("dilation", n),
             pads = s.ints("pads", 2 * n);
  Dims all_pads = pads;
  all_pads.insert(all_pads.begin() + n, 2, 0);
  all_pads.insert(all_pads.begin(), 2, 0);
  Val windows = fine.Call("ferry::pad",
                          {all_pads, "constant", b.Tensor(0, fine.dtype())});
  Dims taps = {1}, places = {0};
  for (int64_t i = 0; i < n; ++i) {
    const int64_t axis = 2 + 2 * i;
    windows = windows.Take(
        axis, (b.Iota(weight.size(i + 2)) * dilation[i]).Unsqueeze(1) +
                  b.Iota(coarse.size(i + 2)) * stride[i]);
    taps.push_back(axis);
    places.push_back(axis + 1);
  }
  taps.insert(taps.end(), places.begin(), places.end());
  const Expr count = Product(WithoutAxis(coarse.shape(), 1));
  const Val rows = coarse.Transpose(0, 1).View(
      {groups, FloorDiv(weight.size(0), groups), count});
  const Val columns = windows.Permute(taps).View(
      {groups, Product(SubShape(weight.shape(), 1)), count});
  return MatMul(rows, columns.Transpose(1, 2)).View(weight.shape());
}

void Convolution(const Step& s) {
  const Val g = s.gradient();
  s.Pass("self",
         [&] { return Spread(s, g, s.tensor("weight"), s.integer("groups")); });
  s.Pass("weight", [&] { return Correlated(s, s.self(), g); });
  s.Pass("bias", [&] { return ByChannel(g); });
}

void TransposedConvolution(const Step& s) {
  const Val x = s.self(), g = s.gradient();
  s.Pass(x, [&] {
    Val gathered = g.Call("ferry::conv", {s.arg("weight"),
                                          {},
                                          s.arg("stride"),
                                          s.arg("pads"),
                                          s.arg("dilation"),
                                          s.arg("groups")});
    for (int64_t axis = 2; axis < x.rank(); ++axis)
      gathered = Cropped(gathered, axis, 0, x.size(axis));
    return gathered;
  });
  s.Pass("weight", [&] { return Correlated(s, g, x); });
  s.Pass("bias", [&] { return ByChannel(g); });
}

void MaxPool(const Step& s) {
  const Val x = s.self();
  s.Pass(x, [&] {
    const Arg pooled =
        x.Apply("ferry::max_pool", {s.arg("kernel"), s.arg("stride"),
                                    s.arg("pads"), s.arg("dilation"), true});
    return ThroughMaxPool(s.gradient(), x, s.builder().Result(pooled, 1),
                          x.rank() - 2);
  });
}

void AveragePool(const Step& s) {
  Builder& b = s.builder();
  const Val x = s.self();
  const Shape kernel = s.sizes("kernel"), plane = SubShape(x.shape(), 2);
  s.Pass(x, [&] {
    Val g = s.gradient() / Product(kernel);
    if (!s.flag("count_pads")) {
      g = g / b.Full(Joined({1, 1}, plane), 1, x.dtype())
                  .Call("ferry::avg_pool",
                        {kernel, s.arg("stride"), s.arg("pads"), true});
    }
    const Val planes =
        g.View(Joined({x.size(0) * x.size(1), 1}, SubShape(g.shape(), 2)));
    return Spread(s, planes, b.Full(Joined({1, 1}, kernel), 1, x.dtype()), 1)
        .View(x.shape());
  });
}

void BatchNorm(const Step& s) {
  s.PassThrough({"self", "weight", "bias", "mean", "variance"},
                [&](const Vals& in) -> Arg {
                  const auto channels = [&](const Val& each) {
                    return each.WithTrailingAxes(in[0].rank() - 2);
                  };
                  const Val scale = in[1] / Sqrt(in[4] + s.arg("eps"));
                  return (in[0] - channels(in[3])) * channels(scale) +
                         channels(in[2]);
                });
}

// `by_channel` tells how the weight and the bias line up with the input.
void Normalization(const Step& s, int64_t first_axis, bool by_channel) {
  const Val x = s.self(), g = s.gradient();
  const Dims axes = AxisRange(first_axis, x.rank());
  const Val centred = x - x.Mean(axes, true);
  const Val scale =
      ((centred * centred).Mean(axes, true) + s.arg("eps")).Call("rsqrt");
  const Val normalized = centred * scale;
  s.Pass(x, [&] {
    const Val weight =
        s.tensor("weight").WithTrailingAxes(by_channel ? x.rank() - 2 : 0);
    return ThroughNormalization(g * weight, normalized, scale, axes);
  });
  s.Pass("weight", [&] {
    return by_channel ? ByChannel(g * normalized) : g * normalized;
  });
  s.Pass("bias", [&] { return by_channel ? ByChannel(g) : g; });
}

void Resize(const Step& s) {
  s.PassThrough({"self"},
                [&](const Vals& in) -> Arg { return ResizedByAxes(s, in[0]); });
}

// Where a coordinate of the grid lies on an axis, in elements. It rounds as
// PyTorch does, since the gradient jumps from one cell to the next.
Val PlaceOnAxis(const Step& s, const Val& coordinate, const Expr& size) {
  const bool aligned = s.flag("align_corners");
  const Expr span = aligned ? size - 1 : size;
  const double margin = aligned ? 0 : 0.5;
  Val place =
      aligned ? (coordinate + 1) / 2 * span : ((coordinate + 1) * span - 1) / 2;
  if (s.text("padding") == "reflection") {
    const Val distance = Abs(place + margin),
              rest = distance.Call("fmod", {Max(span, 1)}),
              turns = Floor(distance / Max(span, 1));
    place = Where(turns.Call("fmod", {2}) > 0, span - rest, rest) - margin;
  }
  if (s.text("padding") == "zeros") return place;
  return Where(place <= 0, 0, Where(place >= size - 1, size - 1, place));
}

// The places and the weights are [image, point, taps of each axis...].
Val Sampled(const Step& s, const Val& x, const Val& grid) {
  Builder& b = s.builder();
  const int64_t n = x.rank() - 2;
  const bool linear = s.text("mode") == "linear";
  const Val points = grid.Call("flatten", {1, -2});
  Val places, weights;
  for (int64_t i = 0; i < n; ++i) {
    const Expr size = x.size(i + 2);
    const Val place =
        PlaceOnAxis(s, points.Select(2, n - 1 - i), size).Unsqueeze(-1);
    const Val low = linear ? Floor(place) : place.Call("round");
    const Val taps = linear ? low + b.Iota(2, x.dtype()) : low;
    const Val inside = (taps >= 0) & (taps < size);
    const Val share =
        linear ? Where(inside, Cat({low + 1 - place, place - low}, -1), 0)
               : inside.To(x.dtype());
    const Shape shape = Joined(SubShape(points.shape(), 0, 2),
                               WithSize(Shape(n, 1), i, taps.size(-1)));
    const Val index = Where(inside, taps, 0).To(DType::kI64).View(shape);
    places = places ? places * size + index : index;
    weights = weights ? weights * share.View(shape) : share.View(shape);
  }
  const Val index = places.Call("flatten", {1}).Unsqueeze(1);
  const Val read =
      x.Call("flatten", {2})
          .Gather(2, index.Expand(WithSize(index.shape(), 1, x.size(1))))
          .View(WithAxis(places.shape(), 1, x.size(1)));
  return (read * weights.Unsqueeze(1))
      .Sum(AxisRange(3, 3 + n))
      .View(s.result().shape());
}

void GridSample(const Step& s) {
  s.PassThrough({"self", "grid"}, [&](const Vals& in) -> Arg {
    return Sampled(s, in[0], in[1]);
  });
}

Val Attended(const Step& s, const Val& query, Val key, Val value,
             const Val& mask) {
  Builder& b = s.builder();
  if (const int64_t groups = s.integer("groups"); groups > 1) {
    key = key.Call("repeat_interleave", {groups, -3});
    value = value.Call("repeat_interleave", {groups, -3});
  }
  const Arg scale = s.has("scale")
                        ? s.arg("scale")
                        : b.Tensor(query.size(-1), query.dtype()).Call("rsqrt");
  Val scores = MatMul(query * scale, key.Transpose(-2, -1));
  if (s.flag("causal")) {
    scores = Where(b.Iota(key.size(-2)) <= b.Iota(query.size(-2)).Unsqueeze(1),
                   scores, -kInfinity);
  }
  // A query that sees no key must not spread NaN to the keys.
  if (mask) {
    scores =
        scores + Where((~Equal(mask, -kInfinity)).Any({-1}, true), mask, 0);
  }
  return MatMul(scores.Call("softmax", {-1}), value);
}

void Attention(const Step& s) {
  s.PassThrough({"query", "key", "value", "mask"}, [&](const Vals& in) -> Arg {
    return Attended(s, in[0], in[1], in[2], in[3]);
  });
}

constexpr Rule kNetworkRules[] = {
    {"matmul", MatrixProduct},
    {"linear", Affine},
    {"conv", Convolution},
    {"conv_transpose", TransposedConvolution},
    {"max_pool", MaxPool},
    {"avg_pool", AveragePool},
    {"batch_norm", BatchNorm},
    {"instance_norm", [](const Step& s) { Normalization(s, 2, true); }},
    {"layer_norm",
     [](const Step& s) { Normalization(s, s.integer("axis"), false); }},
    {"resize", Resize},
    {"grid_sample", GridSample},
    {"attention", Attention},
    {"recurrent", RecurrentRule},
};

}  // namespace

std::span<const Rule> NetworkRules() { return kNetworkRules; }

Val ThroughNormalization(const Val& gradient, const Val& normalized,
                         const Val& scale, const Dims& axes) {
  return (gradient - gradient.Mean(axes, true) -
          normalized * (gradient * normalized).Mean(axes, true)) *
         scale;
}

Val ThroughMaxPool(const Val& gradient, const Val& x, const Val& indices,
                   int64_t axes) {
  return Zeros(gradient, x.Call("flatten", {-axes}).shape())
      .Scatter(-1, indices.Call("flatten", {-axes}),
               gradient.Call("flatten", {-axes}), "add")
      .View(x.shape());
}

}  // namespace ferry::ops::gradient
