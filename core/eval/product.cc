#include "ferry/core/eval/product.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "ferry/core/eval/eigen_product.h"
#include "ferry/core/eval/kernel.h"

namespace ferry::eval {
namespace {

// Enough multiplications to be worth starting a thread.
constexpr int64_t kWorkPerThread = 1 << 22;
constexpr int64_t kMaxThreads = 16, kLeastBandWidth = 256;
constexpr int64_t kPanelElements = 1 << 17, kLeastPanelWidth = 48;

auto FastestProduct() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return MultiplyWithAvx2;
#endif
  return MultiplyPortably;
}

// A dense f32 tensor at an address that suits floats.
HostTensor AsFloats(const HostTensor& x) {
  const HostTensor dense = x.Cast(DType::kF32).Dense();
  const auto address = reinterpret_cast<uintptr_t>(dense.bytes().data());
  return address % alignof(float) == 0 ? dense : dense.Copy();
}

float* DataOf(const HostTensor& x) {
  return reinterpret_cast<float*>(x.bytes().mutable_data());
}

// Multiplies `a` by the matrix whose columns `panel` gives, `width` at a time.
// `stride` is that of a panel, if it is not dense.
HostTensor MultiplyInBands(
    const HostTensor& a, int64_t columns, int64_t width, bool by_columns,
    std::optional<int64_t> stride,
    const std::function<HostTensor(int64_t, int64_t)>& panel) {
  const int64_t rows = a.shape()[0], depth = a.shape()[1];
  const HostTensor left = AsFloats(a);
  HostTensor result = HostTensor::Uninitialized(DType::kF32, {rows, columns});
  // The shape alone decides the bands, so that the number of cores changes no
  // bit of the result.
  const int64_t bands = std::max<int64_t>(
      std::min({rows * columns / (kWorkPerThread / depth + 1), columns,
                std::max<int64_t>(columns / (2 * kLeastBandWidth), 1) * 2,
                kMaxThreads}),
      1);
  // Asking reads a file, which takes longer than a small product.
  static const int64_t cores = std::thread::hardware_concurrency();
  const int64_t threads = std::clamp<int64_t>(cores, 1, bands);
  const auto share = [&](int64_t thread) {
    for (int64_t i = thread; i < bands; i += threads) {
      const int64_t end = columns * (i + 1) / bands;
      for (int64_t first = columns * i / bands; first < end; first += width) {
        const int64_t count = std::min(width, end - first);
        const HostTensor right = panel(first, count);
        FastestProduct()({rows, depth, count, DataOf(left), DataOf(right),
                          by_columns,
                          by_columns ? depth : stride.value_or(count),
                          DataOf(result) + first, columns});
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (int64_t i = 1; i < threads; ++i) helpers.emplace_back(share, i);
  share(0);
  helpers.clear();
  return result;
}

// Panels stay in the cache. With many rows, wider ones save packing `a` again.
int64_t PanelWidth(const HostTensor& a) {
  return std::max(
      {kPanelElements / a.shape()[1], a.shape()[0], kLeastPanelWidth});
}

HostTensor MultiplyFloats(const HostTensor& a, const HostTensor& b) {
  const int64_t columns = b.shape()[1];
  const bool by_columns = !b.is_dense() && b.strides()[0] == 1;
  // A weight of 16-bit floats is widened a panel at a time.
  const bool widens = b.dtype() != DType::kF32;
  const HostTensor stored = by_columns ? b.Permute({1, 0}) : b,
                   right = widens ? stored : AsFloats(stored);
  return MultiplyInBands(
      a, columns, widens ? PanelWidth(a) : columns, by_columns,
      widens ? std::nullopt : std::optional(columns),
      [&](int64_t first, int64_t count) {
        const HostTensor panel = right.Slice(by_columns ? 0 : 1, first, count);
        return widens ? AsFloats(panel) : panel;
      });
}

template <typename Number>
std::vector<Number> MultiplyExactly(const HostTensor& a, const HostTensor& b) {
  const int64_t rows = a.shape()[0], depth = a.shape()[1],
                columns = b.shape()[1];
  const std::vector<Number> left = Elements<Number>(a),
                            right = Elements<Number>(b);
  std::vector<Number> result(rows * columns, 0);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        Number& sum = result[i * columns + j];
        sum = Plus(sum, Times(left[i * depth + k], right[k * columns + j]));
      }
    }
  }
  return result;
}

}  // namespace

HostTensor Multiply(const HostTensor& a, const HostTensor& b) {
  const Dims shape = {a.shape()[0], b.shape()[1]};
  const DType dtype = IsHalf(a.dtype()) ? DType::kF32 : a.dtype();
  // The other factor may be a large weight, which need not be read.
  if (a.numel() == 0 || b.numel() == 0)
    return HostTensor::FromInts(dtype, shape, Dims(Count(shape), 0));
  if (!IsFloat(dtype))
    return HostTensor::FromInts(dtype, shape, MultiplyExactly<int64_t>(a, b));
  if (dtype == DType::kF64)
    return HostTensor::FromDoubles(dtype, shape, MultiplyExactly<double>(a, b));
  return MultiplyFloats(a, b);
}

HostTensor MultiplyByPanels(
    const HostTensor& a, int64_t columns,
    const std::function<HostTensor(int64_t, int64_t)>& panel) {
  return MultiplyInBands(a, columns, PanelWidth(a), /*by_columns=*/true,
                         std::nullopt, panel);
}

}  // namespace ferry::eval
