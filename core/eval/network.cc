// Matrix products, convolutions, pooling and normalizations.

#include <cmath>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/product.h"

namespace ferry::eval {
namespace {

Dims Tail(const Dims& shape, size_t skipped) {
  return {shape.begin() + skipped, shape.end()};
}

// The part of `x` at this index of its first axes.
HostTensor At(HostTensor x, const Dims& index) {
  for (size_t i = 0; i < index.size(); ++i) x = x.Slice(i, index[i], 1);
  return x.Reshape(Tail(x.shape(), index.size()));
}

// Adds one number for each index of axis 1, and rounds to the result's type.
Arg WithBias(const Invocation& call, const HostTensor& x, const Arg& bias) {
  if (bias.is_none() || x.numel() == 0) return x.Cast(call.dtype);
  std::vector<double> values = x.ToDoubles();
  const std::vector<double> shifts = bias.tensor()->ToDoubles();
  const int64_t run = Count(Tail(call.shape, 2));
  for (double* next = values.data(); next != values.data() + values.size();) {
    for (const double shift : shifts) {
      for (int64_t i = 0; i < run; ++i) *next++ += shift;
    }
  }
  return call.Result(values);
}

// The type in which `Multiply` answers.
HostTensor NewProduct(const Invocation& call) {
  return HostTensor::Uninitialized(
      IsHalf(call.dtype) ? DType::kF32 : call.dtype, call.shape);
}

Arg MatrixProduct(const Invocation& call) {
  const HostTensor &a = call.tensor(), &b = call.tensor("other");
  const Dims batch(call.shape.begin(), call.shape.end() - 2);
  if (b.rank() == 2) {
    const Dims flat = {Count(batch) * a.shape().end()[-2], b.shape()[0]};
    return Multiply(a.Reshape(flat), b).Reshape(call.shape).Cast(call.dtype);
  }
  const auto batched = [&](const HostTensor& x) {
    Dims shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return x.Expand(shape);
  };
  const HostTensor result = NewProduct(call);
  ForEachIndex(batch, [&](const Dims& i) {
    Store(At(result, i), Multiply(At(batched(a), i), At(batched(b), i)));
  });
  return result.Cast(call.dtype);
}

// Turns one query's scores into weights. It sees the first `visible` keys.
void Weigh(std::span<double> scores, size_t visible) {
  std::fill(scores.begin() + std::min(visible, scores.size()), scores.end(),
            -INFINITY);
  double peak = -INFINITY, total = 0;
  for (const double score : scores) peak = Larger(peak, score);
  for (double& score : scores) total += score = std::exp(score - peak);
  for (double& score : scores) score /= total;
}

Arg Attend(const Invocation& call) {
  const Dims batch(call.shape.begin(), call.shape.end() - 2);
  const int64_t queries = call.shape.end()[-2],
                keys = call.tensor("key").shape().end()[-2];
  const double scale = call.has("scale")
                           ? call.real("scale")
                           : 1 / std::sqrt(call.tensor().shape().back());
  const bool causal = call.flag("causal");
  if (!call.HasRoomFor({queries, keys})) return {};
  const HostTensor result = NewProduct(call);
  ForEachIndex(batch, [&](const Dims& index) {
    const auto matrix = [&](std::string_view name, int64_t groups) {
      const HostTensor& x = call.tensor(name);
      Dims own = Tail(index, call.shape.size() - x.rank());
      if (!own.empty()) own.back() /= groups;
      for (size_t axis = 0; axis < own.size(); ++axis)
        own[axis] %= x.shape()[axis];
      return At(x, own).Cast(result.dtype());
    };
    std::vector<double> scores =
        Multiply(matrix("query", 1),
                 matrix("key", call.integer("groups")).Permute({1, 0}))
            .ToDoubles();
    const std::vector<double> mask =
        call.has("mask") ? matrix("mask", 1).Expand({queries, keys}).ToDoubles()
                         : std::vector<double>(scores.size());
    // Rounding matters here: a large mask swallows the score.
    for (size_t i = 0; i < scores.size(); ++i) {
      scores[i] = scores[i] * scale + mask[i];
      if (result.dtype() == DType::kF32)
        scores[i] = static_cast<float>(scores[i]);
    }
    for (int64_t i = 0; i < queries; ++i)
      Weigh(std::span(scores).subspan(i * keys, keys), causal ? i + 1 : keys);
    Store(At(result, index),
          Multiply(
              HostTensor::FromDoubles(result.dtype(), {queries, keys}, scores),
              matrix("value", call.integer("groups"))));
  });
  return result.Cast(call.dtype);
}

// Where a kernel's taps fall when it slides over a plane.
struct Taps {
  // `steps` counts the kernel's positions along each axis of the plane.
  Taps(const Dims& plane, const Dims& kernel, const Dims& steps,
       const Dims& stride, const Dims& pads, const Dims& dilation)
      : count(Count(kernel)), places(Count(steps)) {
    const Dims strides = DenseStrides(plane);
    offsets.reserve(count * places);
    ForEachIndex(kernel, [&](const Dims& tap) {
      ForEachIndex(steps, [&](const Dims& step) {
        int64_t offset = 0;
        for (size_t i = 0; i < plane.size() && offset >= 0; ++i) {
          const int64_t at =
              step[i] * stride[i] + tap[i] * dilation[i] - pads[i];
          offset = at >= 0 && at < plane[i] ? offset + at * strides[i] : -1;
        }
        offsets.push_back(offset);
      });
    });
  }

  int64_t count, places;
  Dims offsets;  // By tap, then by place; -1 in the padding.
};

// Whether there is room for each element of `kernel` at each place where it
// stands, which are those of one channel of `places`.
bool HasRoomForTaps(const Invocation& call, Dims kernel, const Dims& places) {
  kernel.insert(kernel.end(), places.begin() + 2, places.end());
  return call.HasRoomFor(kernel);
}

bool HasRoomForWindows(const Invocation& call) {
  return HasRoomForTaps(call, call.ints("kernel", call.shape.size() - 2),
                        call.shape);
}

Taps TapsOfConvolution(const Invocation& call, const Dims& plane,
                       const Dims& steps) {
  const size_t n = plane.size();
  return {plane,
          Tail(call.tensor("weight").shape(), 2),
          steps,
          call.ints("stride", n),
          call.ints("pads", 2 * n),
          call.ints("dilation", n)};
}

// The weights times a matrix that has one column for each place of the kernel.
Arg Convolve(const Invocation& call) {
  if (!HasRoomForTaps(call, Tail(call.tensor("weight").shape(), 1), call.shape))
    return {};
  const HostTensor x = call.tensor().Dense(), &weight = call.tensor("weight");
  const int64_t groups = call.integer("groups"), in = weight.shape()[1],
                out = weight.shape()[0] / groups;
  const Dims plane = Tail(x.shape(), 2);
  const Taps taps = TapsOfConvolution(call, plane, Tail(call.shape, 2));
  const HostTensor result = NewProduct(call);
  const HostTensor columns =
      HostTensor::Uninitialized(x.dtype(), {in, taps.count * taps.places});
  ForEachIndex({x.shape()[0], groups}, [&](const Dims& at) {
    const int64_t n = at[0], group = at[1];
    for (int64_t c = 0; c < in; ++c) {
      Store(At(columns, {c}), Pick(At(x, {n, group * in + c}),
                                   {taps.count * taps.places}, taps.offsets));
    }
    const HostTensor target = At(result, {n}).Slice(0, group * out, out);
    Store(target,
          Multiply(
              weight.Slice(0, group * out, out).Reshape({out, in * taps.count}),
              columns.Reshape({in * taps.count, taps.places}))
              .Reshape(target.shape()));
  });
  return WithBias(call, result, call.arg("bias"));
}

// Each input element spreads the kernel over the output.
Arg ConvolveTransposed(const Invocation& call) {
  const HostTensor &x = call.tensor(), &weight = call.tensor("weight");
  if (!HasRoomForTaps(call, Tail(weight.shape(), 1), x.shape())) return {};
  const int64_t groups = call.integer("groups"), out = weight.shape()[1],
                in = weight.shape()[0] / groups;
  const Dims plane = Tail(call.shape, 2);
  const Taps taps = TapsOfConvolution(call, plane, Tail(x.shape(), 2));
  std::vector<double> sums(Count(call.shape), 0);
  double* target = sums.data();
  ForEachIndex({x.shape()[0], groups}, [&](const Dims& at) {
    const int64_t first = at[1] * in;
    const std::vector<double> spread =
        Multiply(weight.Slice(0, first, in)
                     .Reshape({in, out * taps.count})
                     .Permute({1, 0}),
                 At(x, {at[0]}).Slice(0, first, in).Reshape({in, taps.places}))
            .ToDoubles();
    const double* next = spread.data();
    for (int64_t c = 0; c < out; ++c, target += Count(plane)) {
      for (const int64_t offset : taps.offsets) {
        if (offset >= 0) target[offset] += *next;
        ++next;
      }
    }
  });
  return WithBias(call, HostTensor::FromDoubles(DType::kF64, call.shape, sums),
                  call.arg("bias"));
}

// Calls `visit(plane, window)` for each element of the result, with the offsets
// in that plane of the window's elements outside the padding.
template <typename Visitor>
void ForEachWindow(const Invocation& call, const Visitor& visit) {
  const Dims plane = Tail(call.tensor().shape(), 2);
  const size_t n = plane.size();
  const Taps taps(plane, call.ints("kernel", n), Tail(call.shape, 2),
                  call.ints("stride", n), call.ints("pads", 2 * n),
                  call.ints("dilation", n));
  const std::vector<double> values = call.tensor().ToDoubles();
  Dims window;
  for (size_t first = 0; first < values.size(); first += Count(plane)) {
    for (int64_t place = 0; place < taps.places; ++place) {
      window.clear();
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const int64_t offset = taps.offsets[tap * taps.places + place];
        if (offset >= 0) window.push_back(offset);
      }
      visit(&values[first], window);
    }
  }
}

Arg MaxPool(const Invocation& call) {
  if (!HasRoomForWindows(call)) return {};
  std::vector<double> peaks;
  Dims indices;
  ForEachWindow(call, [&](const double* plane, const Dims& window) {
    int64_t best = window.empty() ? -1 : window[0];
    for (const int64_t at : window) {
      if (plane[at] > plane[best] || std::isnan(plane[at])) best = at;
    }
    peaks.push_back(best < 0 ? -INFINITY : plane[best]);
    indices.push_back(best);
  });
  if (!call.flag("indices")) return call.Result(peaks);
  return std::vector<Arg>{
      call.Result(peaks),
      HostTensor::FromInts(DType::kI64, call.shape, indices)};
}

Arg AveragePool(const Invocation& call) {
  if (!HasRoomForWindows(call)) return {};
  const int64_t whole = Count(call.ints("kernel", call.shape.size() - 2));
  std::vector<double> means;
  ForEachWindow(call, [&](const double* plane, const Dims& window) {
    double sum = 0;
    for (const int64_t at : window) sum += plane[at];
    means.push_back(sum /
                    (call.flag("count_pads") ? whole : std::ssize(window)));
  });
  return call.Result(means);
}

// Calls `visit(i, run)` for each run of the last axes, from `axis` on.
template <typename Visitor>
Arg ChangeRuns(const Invocation& call, int64_t axis, const Visitor& visit) {
  std::vector<double> values = call.tensor().ToDoubles();
  const size_t length = Count(Tail(call.shape, axis));
  for (size_t i = 0; i * length < values.size(); ++i)
    visit(i, std::span(values).subspan(i * length, length));
  return call.Result(values);
}

void Standardize(std::span<double> run, double epsilon) {
  const auto count = static_cast<double>(run.size());
  double mean = 0, variance = 0;
  for (const double x : run) mean += x;
  mean /= count;
  for (const double x : run) variance += (x - mean) * (x - mean);
  const double factor = 1 / std::sqrt(variance / count + epsilon);
  for (double& x : run) x = (x - mean) * factor;
}

Arg BatchNorm(const Invocation& call) {
  const auto weight = call.tensor("weight").ToDoubles(),
             bias = call.tensor("bias").ToDoubles(),
             mean = call.tensor("mean").ToDoubles(),
             variance = call.tensor("variance").ToDoubles();
  return ChangeRuns(call, 2, [&](size_t i, std::span<double> run) {
    const size_t c = i % weight.size();
    const double factor = weight[c] / std::sqrt(variance[c] + call.real("eps"));
    for (double& x : run) x = (x - mean[c]) * factor + bias[c];
  });
}

Arg InstanceNorm(const Invocation& call) {
  const auto weight = call.tensor("weight").ToDoubles(),
             bias = call.tensor("bias").ToDoubles();
  return ChangeRuns(call, 2, [&](size_t i, std::span<double> run) {
    const size_t c = i % weight.size();
    Standardize(run, call.real("eps"));
    for (double& x : run) x = x * weight[c] + bias[c];
  });
}

Arg LayerNorm(const Invocation& call) {
  const std::vector<double> weight = call.tensor("weight").ToDoubles();
  const std::vector<double> bias = call.has("bias")
                                       ? call.tensor("bias").ToDoubles()
                                       : std::vector<double>(weight.size(), 0);
  return ChangeRuns(call, call.integer("axis"),
                    [&](size_t, std::span<double> run) {
                      Standardize(run, call.real("eps"));
                      for (size_t i = 0; i < run.size(); ++i)
                        run[i] = run[i] * weight[i] + bias[i];
                    });
}

constexpr Kernel kNetworkKernels[] = {
    {"ferry::attention", Attend},
    {"ferry::avg_pool", AveragePool},
    {"ferry::batch_norm", BatchNorm},
    {"ferry::conv", Convolve},
    {"ferry::conv_transpose", ConvolveTransposed},
    {"ferry::instance_norm", InstanceNorm},
    {"ferry::layer_norm", LayerNorm},
    {"ferry::linear",
     [](const Invocation& c) {
       return WithBias(c,
                       Multiply(c.tensor(), c.tensor("weight").Permute({1, 0})),
                       c.arg("bias"));
     }},
    {"ferry::matmul", MatrixProduct},
    {"ferry::max_pool", MaxPool},
};

}  // namespace

std::span<const Kernel> NetworkKernels() { return kNetworkKernels; }

}  // namespace ferry::eval
