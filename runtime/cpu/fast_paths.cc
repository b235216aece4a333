#include "ferry/runtime/cpu/fast_paths.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ferry/core/tensor/bytes.h"
#include "ferry/core/tensor/unaligned.h"
#include "ferry/core/tensor/widen.h"
#include "ferry/runtime/cpu/quantized_rows.h"

namespace ferry::runtime {
namespace {

using kernels::View;

// Whether each view is absent or can be used as an array of floats.
bool AreFloats(const auto&... views) {
  return (... &&
          (!views.present() ||
           (views.dtype == DType::kF32 &&
            reinterpret_cast<uintptr_t>(views.data) % alignof(float) == 0)));
}

float* Floats(const View& view) { return reinterpret_cast<float*>(view.data); }

int64_t InnerStride(const auto& layout, int operand) {
  return layout.strides[operand][layout.rank - 1];
}

// Calls `visit(index, offsets, length)` for stretches of the last axis.
void ForEachStretch(Cpu& cpu, const auto& layout, int64_t count,
                    const auto& visit) {
  const int64_t line = layout.shape[layout.rank - 1];
  cpu.threads.ForRanges(count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin, length = 0; i < end; i += length) {
      length = std::min(i == begin ? line - i % line : line, end - i);
      visit(i, layout.Offsets(i), length);
    }
  });
}

void ForEachRow(Cpu& cpu, const kernels::Rows& rows, const auto& visit) {
  cpu.threads.ForRanges(rows.count, 4 * rows.length,
                        [&](int64_t begin, int64_t end) {
                          for (int64_t row = begin; row < end; ++row)
                            visit(row, row * rows.length);
                        });
}

// The last two axes are transposed in bands of columns, so that each cache line
// is read once.
template <int64_t kSize>
void TransposeMatrices(Cpu& cpu, const kernels::Copy& k) {
  constexpr int64_t kBand = 64;
  const int last = k.layout.rank - 1;
  const int64_t rows = k.layout.shape[last - 1], columns = k.layout.shape[last],
                bands = kernels::CeilDivide(columns, kBand),
                in_step = k.layout.strides[0][last] * kSize,
                out_row = k.layout.strides[1][last - 1] * kSize;
  const BlockMultiplier& floats = cpu.routines.products.f32;
  const auto transpose = [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t left = task % bands * kBand,
                    width = std::min(kBand, columns - left);
      const auto at = k.layout.Offsets(task / bands * rows * columns + left);
      const char* const from = k.in.data + (k.in_start + at[0]) * kSize;
      char* const to = k.out.data + (k.out_start + at[1]) * kSize;
      // Panels that lie side by side are plain rows.
      const int64_t packed = kSize == 4 ? width - width % floats.lanes : 0;
      for (int64_t top = 0; top < rows && packed > 0; top += kBand) {
        floats.pack({std::min(kBand, rows - top), packed, from + top * kSize,
                     kSize, in_step, to + top * out_row, out_row,
                     floats.panel_width * kSize});
      }
      for (int64_t row = 0; row < rows && packed < width; ++row) {
        for (int64_t i = packed; i < width; ++i) {
          std::memcpy(to + row * out_row + i * kSize,
                      from + row * kSize + i * in_step, kSize);
        }
      }
    }
  };
  cpu.threads.ForRanges(k.count / (rows * columns) * bands,
                        rows * std::min(kBand, columns), transpose);
}

template <int64_t kSize>
bool CopyElements(Cpu& cpu, const kernels::Copy& k) {
  if (k.layout.rank >= 2 && k.layout.strides[0][k.layout.rank - 2] == 1 &&
      InnerStride(k.layout, 0) > 1 && InnerStride(k.layout, 1) == 1) {
    TransposeMatrices<kSize>(cpu, k);
    return true;
  }
  const int64_t in_step = InnerStride(k.layout, 0) * kSize,
                out_step = InnerStride(k.layout, 1) * kSize;
  ForEachStretch(
      cpu, k.layout, k.count,
      [&k, in_step, out_step](int64_t, const auto& at, int64_t length) {
        const char* const from = k.in.data + (k.in_start + at[0]) * kSize;
        char* const to = k.out.data + (k.out_start + at[1]) * kSize;
        if (in_step == kSize && out_step == kSize) {
          std::memcpy(to, from, length * kSize);
          return;
        }
        for (int64_t i = 0; i < length; ++i)
          std::memcpy(to + i * out_step, from + i * in_step, kSize);
      });
  return true;
}

// Calls `visit(rows, index, length)` for pieces of the result's rows.
void ForEachQuantizedPiece(Cpu& cpu, const auto& kernel, const auto& visit) {
  const int64_t line = kernel.matrix.columns;
  cpu.threads.ForRanges(kernel.count, 1, [&](int64_t begin, int64_t end) {
    QuantizedRows rows(cpu.routines.products.quantization, kernel.matrix);
    for (int64_t i = begin, length = 0; i < end; i += length) {
      length = std::min({line - i % line, end - i, QuantizedRows::kMaxPiece});
      visit(rows, i, length);
    }
  });
}

template <typename Integer>
bool IntegersToFloats(Cpu& cpu, const kernels::Cast& kernel) {
  cpu.threads.ForRanges(kernel.count, 1, [&](int64_t begin, int64_t end) {
    const char* const in = kernel.in.data;
    float* const out = Floats(kernel.out);
    for (int64_t i = begin; i < end; ++i) {
      out[i] =
          static_cast<float>(LoadUnaligned<Integer>(in + i * sizeof(Integer)));
    }
  });
  return true;
}

}  // namespace

bool RunFast(Cpu& cpu, const kernels::Dequantize& kernel) {
  if (kernel.matrix.codes.bits == 0 || !AreFloats(kernel.out)) return false;
  const int64_t line = kernel.matrix.columns;
  ForEachQuantizedPiece(cpu, kernel,
                        [&](QuantizedRows& rows, int64_t i, int64_t length) {
                          rows.Decode(kernel.Row(i / line), i % line, length,
                                      Floats(kernel.out) + i);
                        });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Quantize& kernel) {
  if (!AreFloats(kernel.matrix.codes.view)) return false;
  const int64_t line = kernel.matrix.columns;
  ForEachQuantizedPiece(cpu, kernel,
                        [&](QuantizedRows& rows, int64_t i, int64_t length) {
                          rows.Encode(i / line, i % line, length, kernel.lowest,
                                      kernel.out.data + i);
                        });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Copy& kernel) {
  switch (kernel.in.element_size) {
    case 1:
      return CopyElements<1>(cpu, kernel);
    case 2:
      return CopyElements<2>(cpu, kernel);
    case 4:
      return CopyElements<4>(cpu, kernel);
    case 8:
      return CopyElements<8>(cpu, kernel);
    default:
      return false;
  }
}

// Slices that lie in one piece, such as the rows of an embedding table.
bool RunFast(Cpu& cpu, const kernels::Gather& kernel) {
  const kernels::Layout<2>& layout = kernel.addressing.layout;
  if (InnerStride(layout, 0) != 0 || InnerStride(layout, 1) != 1) return false;
  const int64_t size = kernel.out.element_size;
  ForEachStretch(cpu, layout, kernel.count,
                 [&](int64_t i, const auto& /*at*/, int64_t length) {
                   const int64_t offset = kernel.addressing.Offset(i);
                   if (offset < 0) return;
                   std::memcpy(kernel.out.data + i * size,
                               kernel.data.data + offset * size, length * size);
                 });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Select& kernel) {
  if (!AreFloats(kernel.chosen, kernel.otherwise, kernel.out)) return false;
  const auto select = [&](int64_t i, const auto& at, int64_t length) {
    const char* const flags = kernel.condition.data + at[0];
    const float *const chosen = Floats(kernel.chosen) + at[1],
                       *const otherwise = Floats(kernel.otherwise) + at[2];
    const int64_t steps[] = {InnerStride(kernel.layout, 0),
                             InnerStride(kernel.layout, 1),
                             InnerStride(kernel.layout, 2)};
    float* const out = Floats(kernel.out) + i;
    for (int64_t j = 0; j < length; ++j) {
      out[j] = flags[j * steps[0]] != 0 ? chosen[j * steps[1]]
                                        : otherwise[j * steps[2]];
    }
  };
  ForEachStretch(cpu, kernel.layout, kernel.count, select);
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Cast& kernel) {
  if (!AreFloats(kernel.out)) return false;
  const DType from = kernel.in.dtype;
  if (from == DType::kI32) return IntegersToFloats<int32_t>(cpu, kernel);
  if (from == DType::kI8) return IntegersToFloats<int8_t>(cpu, kernel);
  if (from == DType::kU8) return IntegersToFloats<uint8_t>(cpu, kernel);
  if (!IsHalf(from)) return false;
  const auto widen =
      kernel.in.dtype == DType::kF16 ? WidenFloat16 : WidenBFloat16;
  cpu.threads.ForRanges(kernel.count, 1, [&](int64_t begin, int64_t end) {
    widen(kernel.in.data + begin * 2, end - begin, Floats(kernel.out) + begin);
  });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Unary& kernel) {
  const auto run = [&](int64_t begin, int64_t end) {
    return cpu.routines.unary(kernel.function, Floats(kernel.in) + begin,
                              Floats(kernel.out) + begin, end - begin);
  };
  if (!AreFloats(kernel.in, kernel.out) || !run(0, 0)) return false;
  cpu.threads.ForRanges(kernel.count, 1, run);
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Binary& kernel) {
  if (!AreFloats(kernel.a, kernel.b, kernel.out)) return false;
  const float* const operands[] = {Floats(kernel.a), Floats(kernel.b)};
  const bool commutes = kernel.op == kernels::BinaryOp::kAdd ||
                        kernel.op == kernels::BinaryOp::kMul;
  const int left = commutes && InnerStride(kernel.layout, 0) == 0 ? 1 : 0,
            right = 1 - left;
  const auto run = [&](int64_t i, const std::array<int64_t, 2>& at,
                       int64_t length) {
    return cpu.routines.binary(
        kernel.op, operands[left] + at[left], operands[right] + at[right],
        InnerStride(kernel.layout, right) == 0, Floats(kernel.out) + i, length);
  };
  // Only one exponent has a routine, so all elements must have the same.
  if (kernel.op == kernels::BinaryOp::kPow && kernel.b.bytes != sizeof(float))
    return false;
  if (InnerStride(kernel.layout, left) != 1 || !run(0, {}, 0)) return false;
  ForEachStretch(cpu, kernel.layout, kernel.count, run);
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Reduce& kernel) {
  using enum kernels::BinaryOp;
  if (kernel.rows.inner != 1 || !AreFloats(kernel.in, kernel.out)) return false;
  if ((kernel.op == kMax || kernel.op == kMin) && kernel.rows.length > 0) {
    ForEachRow(cpu, kernel.rows, [&](int64_t row, int64_t start) {
      Floats(kernel.out)[row] = cpu.routines.extreme(
          Floats(kernel.in) + start, kernel.rows.length, kernel.op == kMax);
    });
    return true;
  }
  if (kernel.op != kAdd) return false;
  ForEachRow(cpu, kernel.rows, [&](int64_t row, int64_t start) {
    const double sum =
        cpu.routines.sum(Floats(kernel.in) + start, kernel.rows.length);
    Floats(kernel.out)[row] = kernel.mean ? sum / kernel.rows.length : sum;
  });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Softmax& kernel) {
  if (kernel.rows.inner != 1 || !AreFloats(kernel.in, kernel.out)) return false;
  ForEachRow(cpu, kernel.rows, [&](int64_t /*row*/, int64_t start) {
    cpu.routines.softmax(Floats(kernel.in) + start, Floats(kernel.out) + start,
                         kernel.rows.length, kernel.logarithm);
  });
  return true;
}

bool RunFast(Cpu& cpu, const kernels::Normalize& kernel) {
  if (!AreFloats(kernel.in, kernel.out, kernel.scale, kernel.bias))
    return false;
  ForEachRow(cpu, kernel.rows, [&](int64_t row, int64_t start) {
    const RowStatistics statistics = cpu.routines.normalize(
        Floats(kernel.in) + start, Floats(kernel.scale), Floats(kernel.bias),
        Floats(kernel.out) + start, kernel.rows.length, kernel.centered,
        kernel.epsilon);
    if (!kernel.means.present()) return;
    kernel.means.Store(row, statistics.center);
    kernel.factors.Store(row, statistics.factor);
  });
  return true;
}

// A line of output at a time: first the peaks across the lines that it sees,
// which are whole vectors, and then those along the line.
bool RunFast(Cpu& cpu, const kernels::MaxPool& kernel) {
  if (kernel.indices.present() || !AreFloats(kernel.in, kernel.out))
    return false;
  const kernels::Window& window = kernel.window;
  const int64_t width = window.places[2], length = window.image[2],
                places = kernels::Volume(window.places),
                starts = (width - 1) * window.stride[2] + 1,
                padded =
                    std::max(starts + (window.taps[2] - 1) * window.dilation[2],
                             window.pad_begin[2] + length);
  // Huge strides and pads leave most of such a line unused.
  if (padded > 4 * length + 64 || window.pad_begin[2] < 0) return false;
  const auto raise = [&](float* peaks, const float* x, int64_t count) {
    cpu.routines.binary(kernels::BinaryOp::kMax, peaks, x, false, peaks, count);
  };
  cpu.threads.ForRanges(
      kernel.count / width, 8 * width, [&](int64_t begin, int64_t end) {
        std::vector<float> across(padded), along(starts);
        for (int64_t i = begin * width; i < end * width; i += width) {
          const float* const plane =
              Floats(kernel.in) + i / places * kernels::Volume(window.image);
          const kernels::Point place =
              kernels::Unravel(i % places, window.places);
          std::ranges::fill(across, -INFINITY);
          kernels::ForEachPoint(
              {window.taps[0], window.taps[1], 1},
              [&](const kernels::Point& tap) {
                const kernels::Point pixel = window.Pixel(place, tap);
                const int64_t line =
                    kernels::Ravel({pixel[0], pixel[1], 0}, window.image);
                if (line >= 0)
                  raise(&across[window.pad_begin[2]], plane + line, length);
              });
          std::copy_n(across.begin(), starts, along.begin());
          for (int64_t tap = 1; tap < window.taps[2]; ++tap)
            raise(along.data(), &across[tap * window.dilation[2]], starts);
          for (int64_t x = 0; x < width; ++x)
            Floats(kernel.out)[i + x] = along[x * window.stride[2]];
        }
      });
  return true;
}

}  // namespace ferry::runtime
