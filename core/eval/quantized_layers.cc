// Products with a quantized matrix, and lookups in one.

#include <algorithm>
#include <cstdint>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/product.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::eval {
namespace {

template <typename Code>
void DequantizeRowsAs(const Invocation& call, int64_t first, int64_t count,
                      float* __restrict out) {
  const auto rows = [&](std::string_view name) {
    return call.tensor(name).Slice(0, first, count).Dense();
  };
  const HostTensor codes = rows("codes"), scales = rows("scales"),
                   zeros = rows("zero_points");
  const int64_t columns = codes.shape()[1], block = call.integer("block");
  const auto* __restrict code =
      reinterpret_cast<const Code*>(codes.bytes().data());
  const auto* zero = reinterpret_cast<const Code*>(zeros.bytes().data());
  const char* scale = scales.bytes().data();
  // A loop of a fixed length is one that the compiler vectorizes.
  constexpr int64_t kRun = 16;
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t rest = columns; rest > 0; rest -= block) {
      const auto step = LoadUnaligned<float>(scale);
      const Code origin = *zero++;
      scale += sizeof(float);
      int64_t left = std::min(rest, block);
      for (; left >= kRun; left -= kRun, code += kRun, out += kRun) {
        for (int64_t i = 0; i < kRun; ++i)
          out[i] = static_cast<float>(code[i] - origin) * step;
      }
      for (; left > 0; --left)
        *out++ = static_cast<float>(*code++ - origin) * step;
    }
  }
}

void DequantizeRows(const Invocation& call, int64_t first, int64_t count,
                    const HostTensor& out) {
  (IsUnsigned(call.tensor("codes").dtype())
       ? DequantizeRowsAs<uint8_t>
       : DequantizeRowsAs<int8_t>)(call, first, count,
                                   reinterpret_cast<float*>(
                                       out.bytes().mutable_data()));
}

Arg QuantizedProduct(const Invocation& call) {
  const Dims& matrix = call.tensor("codes").shape();
  if (call.tensor().numel() == 0 || matrix[0] == 0)
    return call.Result(std::vector<double>(Count(call.shape)));
  const auto panel = [&](int64_t first, int64_t count) {
    HostTensor rows =
        HostTensor::Uninitialized(DType::kF32, {count, matrix[1]});
    DequantizeRows(call, first, count, rows);
    return rows;
  };
  return MultiplyByPanels(call.tensor().Reshape(
                              {call.tensor().numel() / matrix[1], matrix[1]}),
                          matrix[0], panel)
      .Reshape(call.shape);
}

Arg QuantizedRows(const Invocation& call) {
  const Dims &matrix = call.tensor("codes").shape(),
             indices = call.tensor("indices").ToInts();
  const HostTensor rows =
      HostTensor::Uninitialized(DType::kF32, {std::ssize(indices), matrix[1]});
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t row = call.Position(indices[i], matrix[0]);
    if (!call.problem.empty()) return {};
    DequantizeRows(call, row, 1, rows.Slice(0, i, 1));
  }
  return rows.Reshape(call.shape);
}

constexpr Kernel kQuantizedLayerKernels[] = {
    {"ferry::quantized_embedding", QuantizedRows},
    {"ferry::quantized_linear", QuantizedProduct},
};

}  // namespace

std::span<const Kernel> QuantizedLayerKernels() {
  return kQuantizedLayerKernels;
}

}  // namespace ferry::eval
