// Matrix products, convolutions, pooling and normalizations.

#include <cmath>
#include <optional>
#include <utility>

#include "ferry/core/eval/float_routines.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/pieces.h"
#include "ferry/core/eval/product.h"
#include "ferry/core/ir/type.h"
#include "ferry/core/tensor/unaligned.h"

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
  const std::vector<double> shifts = bias.tensor()->ToDoubles();
  const int64_t run = Count(Tail(call.shape, 2)), channels = std::ssize(shifts);
  return ChangePieces(
      call, x, run, [&](int64_t first, std::span<double> values) {
        int64_t channel = first / run % channels;
        for (auto next = values.begin(); next != values.end();) {
          for (int64_t i = 0; i < run; ++i) *next++ += shifts[channel];
          if (++channel == channels) channel = 0;
        }
      });
}

Arg Linear(const Invocation& call) {
  const HostTensor product =
      Multiply(call.tensor(), call.tensor("weight").Permute({1, 0}));
  if (!call.has("bias") || call.dtype != DType::kF32 ||
      call.tensor("bias").dtype() != DType::kF32 || call.before_rounding)
    return WithBias(call, product, call.arg("bias"));
  // Two floats have the same sum as if they were added as doubles.
  AddToEachRow(product, call.tensor("bias"));
  return product;
}

// Calls `visit(index)` for each index of a batch, from several threads. Each
// takes about `cost` instructions.
void ForEachInBatch(const Dims& batch, double cost,
                    absl::FunctionRef<void(const Dims&)> visit) {
  const auto visit_range = [&](int64_t begin, int64_t end) {
    Dims index(batch.size());
    for (int64_t flat = begin; flat < end; ++flat) {
      int64_t rest = flat;
      for (size_t axis = batch.size(); axis-- > 0; rest /= batch[axis])
        index[axis] = rest % batch[axis];
      visit(index);
    }
  };
  // Even an empty product takes a while to set up.
  Threads().ForRanges(Count(batch),
                      static_cast<int64_t>(std::clamp(cost, 1e3, 1e9)),
                      visit_range);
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
  const double cost =
      0.1 * a.shape().end()[-2] * a.shape().back() * b.shape().back();
  ForEachInBatch(batch, cost, [&](const Dims& i) {
    Store(At(result, i), Multiply(At(batched(a), i), At(batched(b), i)));
  });
  return result.Cast(call.dtype);
}

// Turns the products of the queries with the keys into weights. `mask` is
// absent or dense, and has a row for each query or one for all.
template <typename T>
void Weigh(void (*weigh)(T*, const T*, double, int64_t), double scale,
           bool causal, const HostTensor& products,
           const std::optional<HostTensor>& mask) {
  const int64_t queries = products.shape()[0], keys = products.shape()[1];
  T* row = reinterpret_cast<T*>(products.bytes().mutable_data());
  const T* shifts =
      mask ? reinterpret_cast<const T*>(mask->bytes().data()) : nullptr;
  for (int64_t i = 0; i < queries && keys > 0; ++i, row += keys) {
    const int64_t visible = causal ? std::min(i + 1, keys) : keys;
    weigh(row, shifts, scale, visible);
    std::fill(row + visible, row + keys, 0);
    if (mask && mask->shape()[0] > 1) shifts += keys;
  }
}

Arg Attend(const Invocation& call) {
  const Dims batch(call.shape.begin(), call.shape.end() - 2);
  const int64_t queries = call.shape.end()[-2],
                keys = call.tensor("key").shape().end()[-2];
  const double scale = call.has("scale")
                           ? call.real("scale")
                           : 1 / std::sqrt(call.tensor().shape().back());
  if (!call.HasRoomFor({queries, keys})) return {};
  const HostTensor result = NewProduct(call);
  ForEachInBatch(batch, 20.0 * queries * keys, [&](const Dims& index) {
    const auto matrix = [&](std::string_view name, int64_t groups) {
      const HostTensor& x = call.tensor(name);
      Dims own = Tail(index, call.shape.size() - x.rank());
      if (!own.empty()) own.back() /= groups;
      for (size_t axis = 0; axis < own.size(); ++axis)
        own[axis] %= x.shape()[axis];
      return At(x, own).Cast(result.dtype());
    };
    const HostTensor weights =
        Multiply(matrix("query", 1),
                 matrix("key", call.integer("groups")).Permute({1, 0}));
    std::optional<HostTensor> mask;
    if (call.has("mask")) {
      mask = matrix("mask", 1).Expand({queries, keys});
      if (queries > 1 && mask->strides()[0] == 0) mask = mask->Slice(0, 0, 1);
      mask = DenseAndAligned(*mask);
    }
    if (weights.dtype() == DType::kF32) {
      Weigh(Floats().weigh_floats, scale, call.flag("causal"), weights, mask);
    } else {
      Weigh(Floats().weigh_doubles, scale, call.flag("causal"), weights, mask);
    }
    Store(At(result, index),
          Multiply(weights, matrix("value", call.integer("groups"))));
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

// For each plane of the dense `planes`, the elements under each tap at each
// place. `Bits` is as wide as an element.
template <typename Bits>
void Unfold(const HostTensor& planes, const Taps& taps,
            const HostTensor& columns) {
  const int64_t count = planes.shape()[0], length = std::ssize(taps.offsets);
  const int64_t area = planes.numel() / std::max<int64_t>(count, 1);
  Threads().ForRanges(count, length, [&](int64_t begin, int64_t end) {
    Bits* to = reinterpret_cast<Bits*>(columns.bytes().mutable_data()) +
               begin * length;
    for (int64_t c = begin; c < end; ++c) {
      const char* const plane = planes.bytes().data() + c * area * sizeof(Bits);
      for (const int64_t at : taps.offsets)
        *to++ = at < 0 ? 0 : LoadUnaligned<Bits>(plane + at * sizeof(Bits));
    }
  });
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
  // A kernel of one tap that visits each element sees the planes as they are.
  const bool is_plain =
      taps.count == 1 && taps.offsets == AxisRange(0, Count(plane));
  const int64_t size = SizeOf(x.dtype());
  const auto unfold = size == 8   ? Unfold<uint64_t>
                      : size == 4 ? Unfold<uint32_t>
                      : size == 2 ? Unfold<uint16_t>
                                  : Unfold<uint8_t>;
  const double cost = (0.125 * out + 2) * in * taps.count * taps.places;
  ForEachInBatch({x.shape()[0], groups}, cost, [&](const Dims& at) {
    const int64_t n = at[0], group = at[1];
    HostTensor columns = At(x, {n}).Slice(0, group * in, in);
    if (!is_plain) {
      const HostTensor planes = std::exchange(
          columns,
          HostTensor::Uninitialized(x.dtype(), {in, taps.count * taps.places}));
      unfold(planes, taps, columns);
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
  const int64_t length = Count(Tail(call.shape, axis));
  return ChangePieces(call, call.tensor(), length,
                      [&](int64_t first, std::span<double> runs) {
                        for (size_t i = first / length; !runs.empty();
                             runs = runs.subspan(length))
                          visit(i++, runs.first(length));
                      });
}

// In four parts, which do not wait for each other.
double SumOf(std::span<const double> run, const auto& term) {
  double parts[4] = {};
  size_t i = 0;
  for (; i + 4 <= run.size(); i += 4) {
#pragma GCC unroll 4
    for (size_t j = 0; j < 4; ++j) parts[j] += term(run[i + j]);
  }
  for (; i < run.size(); ++i) parts[0] += term(run[i]);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

void Standardize(std::span<double> run, double epsilon) {
  const auto count = static_cast<double>(run.size());
  const double mean = SumOf(run, [](double x) { return x; }) / count,
               variance = SumOf(
                   run, [&](double x) { return (x - mean) * (x - mean); });
  const double factor = 1 / std::sqrt(variance / count + epsilon);
  for (double& x : run) x = (x - mean) * factor;
}

Arg BatchNorm(const Invocation& call) {
  const auto weight = call.tensor("weight").ToDoubles(),
             bias = call.tensor("bias").ToDoubles(),
             mean = call.tensor("mean").ToDoubles(),
             variance = call.tensor("variance").ToDoubles();
  const double epsilon = call.real("eps");
  return ChangeRuns(call, 2, [&](size_t i, std::span<double> run) {
    const size_t c = i % weight.size();
    const double factor = weight[c] / std::sqrt(variance[c] + epsilon);
    const double center = mean[c], shift = bias[c];
    for (double& x : run) x = (x - center) * factor + shift;
  });
}

Arg InstanceNorm(const Invocation& call) {
  const auto weight = call.tensor("weight").ToDoubles(),
             bias = call.tensor("bias").ToDoubles();
  const double epsilon = call.real("eps");
  return ChangeRuns(call, 2, [&](size_t i, std::span<double> run) {
    const size_t c = i % weight.size();
    Standardize(run, epsilon);
    for (double& x : run) x = x * weight[c] + bias[c];
  });
}

Arg LayerNorm(const Invocation& call) {
  const std::vector<double> weight = call.tensor("weight").ToDoubles();
  const std::vector<double> bias = call.has("bias")
                                       ? call.tensor("bias").ToDoubles()
                                       : std::vector<double>(weight.size(), 0);
  const double epsilon = call.real("eps");
  return ChangeRuns(call, call.integer("axis"),
                    [&](size_t, std::span<double> run) {
                      Standardize(run, epsilon);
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
    {"ferry::linear", Linear},
    {"ferry::matmul", MatrixProduct},
    {"ferry::max_pool", MaxPool},
};

}  // namespace

std::span<const Kernel> NetworkKernels() { return kNetworkKernels; }

}  // namespace ferry::eval
