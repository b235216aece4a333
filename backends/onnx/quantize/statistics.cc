#include "ferry/backends/onnx/quantize/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/product.h"

namespace ferry::quantize {

InputStatistics::InputStatistics(int64_t columns, bool with_gram)
    : sums(columns), squares(columns), lowest(columns), highest(columns) {
  if (!with_gram) return;
  gram = HostTensor::Uninitialized(DType::kF32, {columns, columns});
  std::ranges::fill(FloatsOf(*gram), 0);
}

void InputStatistics::Add(const HostTensor& vectors) {
  const int64_t rows = vectors.shape()[0], columns = vectors.shape()[1];
  count += rows;
  for (int64_t row = 0; row < rows; ++row) {
    const std::span<const float> x = RowOf(vectors, row);
    for (int64_t i = 0; i < columns; ++i) {
      sums[i] += x[i];
      squares[i] += static_cast<double>(x[i]) * x[i];
      lowest[i] = std::min(lowest[i], x[i]);
      highest[i] = std::max(highest[i], x[i]);
    }
  }
  if (!gram || rows == 0) return;
  // It is symmetric, so only the part on and below the diagonal is summed.
  constexpr int64_t kBand = 512;
  for (int64_t first = 0; first < columns; first += kBand) {
    const int64_t band = std::min(kBand, columns - first);
    const HostTensor products =
        eval::Multiply(vectors.Slice(1, first, band).Permute({1, 0}),
                       vectors.Slice(1, 0, first + band));
    for (int64_t row = 0; row < band; ++row) {
      float* total = RowOf(*gram, first + row).data();
      for (const float product : RowOf(products, row)) *total++ += product;
    }
  }
}

double InputStatistics::Energy(size_t column, bool centred) const {
  const double mean = centred ? Mean(column) : 0;
  return std::max(squares[column] / count - mean * mean, 0.0);
}

HostTensor SomePatches(const Node& convolution, const HostTensor& input,
                       uint64_t seed) {
  constexpr int64_t kMostPatches = 1024;
  const Dims weight = *StaticDims(convolution.input(1)->shape()),
             kernel(weight.begin() + 2, weight.end());
  const size_t axes = kernel.size();
  const auto ints = [&](size_t operand, size_t count) {
    const Dims given = convolution.arg(operand).ints();
    return given.size() == count ? given : Dims(count, given[0]);
  };
  const Dims stride = ints(3, axes), pads = ints(4, 2 * axes),
             dilation = ints(5, axes);
  Dims places = {input.shape()[0]};
  for (size_t i = 0; i < axes; ++i) {
    places.push_back((input.shape()[i + 2] + pads[i] + pads[axes + i] -
                      (kernel[i] - 1) * dilation[i] - 1) /
                         stride[i] +
                     1);
  }
  const int64_t all = eval::Count(places), count = std::min(all, kMostPatches),
                taps = eval::Count(kernel);
  const Dims place_strides = DenseStrides(places);
  HostTensor patches =
      HostTensor::Uninitialized(DType::kF32, {count, weight[1] * taps});
  const std::span<const float> x = FloatsOf(input);
  std::mt19937_64 bits(seed);
  for (int64_t row = 0; row < count; ++row) {
    const int64_t begin = all * row / count, end = all * (row + 1) / count,
                  place = begin + static_cast<int64_t>(bits() % (end - begin));
    float* out = RowOf(patches, row).data();
    eval::ForEachIndex(kernel, [&](const Dims& tap) {
      int64_t offset = place / place_strides[0] * input.strides()[0];
      bool inside = true;
      for (size_t i = 0; i < axes; ++i) {
        const int64_t at =
            place / place_strides[i + 1] % places[i + 1] * stride[i] +
            tap[i] * dilation[i] - pads[i];
        inside &= at >= 0 && at < input.shape()[i + 2];
        offset += at * input.strides()[i + 2];
      }
      for (int64_t c = 0; c < weight[1]; ++c)
        out[c * taps] = inside ? x[offset + c * input.strides()[1]] : 0;
      ++out;
    });
  }
  return patches;
}

void RangeFinder::Widen(std::span<const float> elements) {
  for (const float x : elements) {
    lowest_ = std::min(lowest_, x);
    highest_ = std::max(highest_, x);
  }
}

void RangeFinder::Count(std::span<const float> elements) {
  if (lowest_ == highest_) return;
  const double per_unit = kBins / (static_cast<double>(highest_) - lowest_);
  for (const double x : elements) {
    // Every grid holds 0 exactly.
    if (x != 0)
      ++counts_[std::min(static_cast<int>((x - lowest_) * per_unit),
                         kBins - 1)];
  }
}

double RangeFinder::ErrorOf(const ActivationGrid& grid, bool symmetric) const {
  const double step = grid.scale,
               least = ((symmetric ? -128 : 0) - grid.zero_point) * step,
               most = least + 255 * step,
               width = (static_cast<double>(highest_) - lowest_) / kBins;
  double error = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    const double x = lowest_ + (bin + 0.5) * width,
                 cut = x - std::clamp(x, least, most);
    error += counts_[bin] * (cut * cut + step * step / 12);
  }
  return error;
}

ActivationGrid RangeFinder::Best(bool symmetric) const {
  constexpr int kSteps = 24;
  constexpr double kShrink = 0.94;
  ActivationGrid best;
  double least_error = INFINITY;
  for (int i = 0; i < (lowest_ < 0 ? kSteps : 1); ++i) {
    for (int j = 0; j < (highest_ > 0 ? kSteps : 1); ++j) {
      const double low = lowest_ * std::pow(kShrink, i),
                   high = highest_ * std::pow(kShrink, j),
                   step = symmetric ? std::max(-low, high) / 127
                                    : (high - low) / 255;
      if (step < std::numeric_limits<float>::min()) continue;
      const ActivationGrid grid = {
          static_cast<float>(step),
          symmetric ? 0 : static_cast<int>(std::lround(-low / step))};
      if (const double error = ErrorOf(grid, symmetric); error < least_error) {
        least_error = error;
        best = grid;
      }
    }
  }
  return best;
}

}  // namespace ferry::quantize
