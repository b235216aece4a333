#include "ferry/core/eval/product.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "ferry/core/base/instruction_set.h"
#include "ferry/core/eval/dot_products.h"
#include "ferry/core/eval/float_routines.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/pieces.h"

namespace ferry::eval {
namespace {

// Enough multiplications to be worth a thread.
constexpr int64_t kWorkPerThread = 1 << 20;
constexpr int64_t kMaxThreads = 16, kLeastBandWidth = 256;
constexpr int64_t kPanelElements = 1 << 17, kLeastPanelWidth = 48;
// With less depth, adding up the lanes of a dot product takes too long.
constexpr int64_t kLeastDotDepth = 256;

void MultiplyByWidestDots(const FloatProduct& product) {
  struct alignas(64) Scratch {
    float elements[kDotScratchElements];
  };
  thread_local const auto scratch = std::make_unique_for_overwrite<Scratch>();
  auto multiply = MultiplyByDots<4>;
  if (ProcessorHas(InstructionSet::kAvx2)) multiply = MultiplyByDots<8>;
  if (ProcessorHas(InstructionSet::kAvx512)) multiply = MultiplyByDots<16>;
  multiply(product, scratch->elements);
}

// A dense f32 tensor at an address that suits floats.
HostTensor AsFloats(const HostTensor& x) {
  return DenseAndAligned(x.Cast(DType::kF32));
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
  const bool by_dots = by_columns && depth >= kLeastDotDepth;
  const HostTensor left = AsFloats(a);
  HostTensor result = HostTensor::Uninitialized(DType::kF32, {rows, columns});
  // Each band reads the whole of the smaller factor. Eigen's rounding depends
  // on the bands, so there the number of cores has no say in them.
  const bool cuts_rows = rows > columns && width >= columns;
  const int64_t length = cuts_rows ? rows : columns;
  const int64_t bands = std::max<int64_t>(
      std::min(
          {std::max<int64_t>(rows, 8) * columns / (kWorkPerThread / depth + 1),
           length,
           by_dots ? Threads().available()
                   : std::max<int64_t>(length / (2 * kLeastBandWidth), 1) * 2,
           kMaxThreads}),
      1);
  const auto multiply = by_dots ? MultiplyByWidestDots : Floats().multiply;
  const auto run_band = [&](int64_t i) {
    const int64_t begin = length * i / bands, end = length * (i + 1) / bands,
                  top = cuts_rows ? begin : 0, last = cuts_rows ? columns : end;
    for (int64_t first = cuts_rows ? 0 : begin; first < last; first += width) {
      const int64_t count = std::min(width, last - first);
      const HostTensor right = panel(first, count);
      multiply({cuts_rows ? end - begin : rows, depth, count,
                DataOf(left) + top * depth, DataOf(right), by_columns,
                by_columns ? depth : stride.value_or(count),
                DataOf(result) + top * columns + first, columns});
    }
  };
  bands == 1 ? run_band(0) : Threads().For(bands, run_band);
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
