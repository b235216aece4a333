#include "ferry/backends/onnx/writer/weight_stream.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/tensor/half.h"
#include "ferry/core/tensor/narrow.h"
#include "ferry/core/tensor/widen.h"

namespace ferry::onnx_backend {
namespace {

// So many floats are still in the cache when they are written.
constexpr size_t kChunkElements = 1 << 18;

void ReadFloats(DType dtype, std::span<const char> stored,
                std::span<float> values) {
  if (dtype == DType::kF32) {
    std::memcpy(values.data(), stored.data(), values.size_bytes());
  } else {
    (dtype == DType::kF16 ? WidenFloat16 : WidenBFloat16)(
        stored.data(), std::ssize(values), values.data());
  }
}

// `first` is the index of values[0] in the whole weight.
void ScaleRows(const std::vector<double>& factors, size_t row, size_t first,
               std::span<float> values) {
  for (size_t i = 0; i < values.size();) {
    const size_t index = (first + i) / row,
                 end = std::min((index + 1) * row - first, values.size());
    for (const auto factor = static_cast<float>(factors[index]); i < end; ++i)
      values[i] *= factor;
  }
}

template <typename T>
std::string_view BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

// In memory each element has a byte. In a file they share bytes, with the
// earlier ones in the lower bits.
void StreamPacked(const HostTensor& tensor,
                  const std::function<void(int64_t, std::string_view)>& write) {
  const int bits = BitsOf(tensor.dtype());
  std::string packed;
  int64_t written = 0;
  int byte = 0, filled = 0;
  tensor.Stream([&](int64_t, std::string_view piece) {
    packed.resize(piece.size() * bits / 8 + 1);
    char* out = packed.data();
    for (const char element : piece) {
      byte |= (element & ((1 << bits) - 1)) << filled;
      filled += bits;
      if (filled < 8) continue;
      *out++ = static_cast<char>(byte);
      byte = filled = 0;
    }
    write(written, {packed.data(), out});
    written += out - packed.data();
  });
  if (filled > 0) write(written, std::string(1, static_cast<char>(byte)));
}

}  // namespace

int64_t StoredSize(const Weight& weight) {
  const int bits = BitsOf(DTypeFromOnnx(weight.header.data_type()));
  return (weight.tensor.numel() * bits + 7) / 8;
}

absl::Status StreamWeight(
    const Weight& weight,
    const std::function<void(int64_t, std::string_view)>& write) {
  const DType from = weight.tensor.dtype(),
              to = DTypeFromOnnx(weight.header.data_type());
  if (BitsOf(to) < 8) {
    StreamPacked(weight.tensor, write);
    return absl::OkStatus();
  }
  if (from == to && !weight.row_factors) {
    weight.tensor.Stream(write);
    return absl::OkStatus();
  }
  const std::vector<double> factors = weight.row_factors
                                          ? weight.row_factors->ToDoubles()
                                          : std::vector<double>();
  std::vector<float> values;
  std::vector<Float16> halves;
  bool fits = true;
  weight.tensor.Stream([&](int64_t offset, std::string_view piece) {
    int64_t first = offset / SizeOf(from);
    for (; !piece.empty(); first += std::ssize(values)) {
      values.resize(std::min(piece.size() / SizeOf(from), kChunkElements));
      ReadFloats(from, piece, values);
      piece.remove_prefix(values.size() * SizeOf(from));
      if (!factors.empty())
        ScaleRows(factors, weight.tensor.numel() / factors.size(), first,
                  values);
      if (to == DType::kF16) {
        halves.resize(values.size());
        fits &= NarrowToFloat16(values, halves.data());
      }
      write(first * SizeOf(to),
            to == DType::kF16 ? BytesOf(halves) : BytesOf(values));
    }
  });
  if (fits) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(
      "the weight ", weight.header.name(),
      " has a number beyond the range of f16; export without --precision"));
}

}  // namespace ferry::onnx_backend
