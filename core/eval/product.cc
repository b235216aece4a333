#include "ferry/core/eval/product.h"

#include <algorithm>
#include <thread>

#include "ferry/core/eval/eigen_product.h"
#include "ferry/core/eval/kernel.h"

namespace ferry::eval {
namespace {

// Enough multiplications to be worth starting a thread.
constexpr int64_t kWorkPerThread = 1 << 22;
constexpr int64_t kMaxThreads = 16;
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

HostTensor MultiplyFloats(const HostTensor& a, const HostTensor& b) {
  const int64_t rows = a.shape()[0], depth = a.shape()[1],
                columns = b.shape()[1];
  const bool by_columns = !b.is_dense() && b.strides()[0] == 1;
  const bool widens = b.dtype() != DType::kF32;
  const HostTensor left = AsFloats(a),
                   stored = by_columns ? b.Permute({1, 0}) : b,
                   right = widens ? stored : AsFloats(stored);
  HostTensor result = HostTensor::Uninitialized(DType::kF32, {rows, columns});
  // Asking reads a file, which takes longer than a small product.
  static const int64_t cores = std::thread::hardware_concurrency();
  const int64_t threads =
      std::max<int64_t>(std::min({rows * columns / (kWorkPerThread / depth + 1),
                                  columns, cores, kMaxThreads}),
                        1);
  // A weight of 16-bit floats is widened in panels that stay in the cache. With
  // many rows, wider panels save packing `a` again.
  const int64_t width =
      widens ? std::max({kPanelElements / depth, rows, kLeastPanelWidth})
             : columns;
  const auto band = [&](int64_t i) {
    const int64_t end = columns * (i + 1) / threads;
    for (int64_t first = columns * i / threads; first < end; first += width) {
      const int64_t count = std::min(width, end - first);
      HostTensor panel = right.Slice(by_columns ? 0 : 1, first, count);
      if (widens) panel = AsFloats(panel);
      FastestProduct()({rows, depth, count, DataOf(left), DataOf(panel),
                        by_columns,
                        by_columns ? depth
                        : widens   ? count
                                   : columns,
                        DataOf(result) + first, columns});
    }
  };
  std::vector<std::jthread> helpers;
  for (int64_t i = 1; i < threads; ++i) helpers.emplace_back(band, i);
  band(0);
  helpers.clear();
  return result;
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

}  // namespace ferry::eval
