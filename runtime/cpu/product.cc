#include "ferry/runtime/cpu/product.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "ferry/core/tensor/bytes.h"
#include "ferry/core/tensor/unaligned.h"
#include "ferry/runtime/cpu/quantized_rows.h"

namespace ferry::runtime {
namespace {

using kernels::CeilDivide;
using kernels::Product;

// A packed block of b stays in the L2 cache, and a strip of a in L1.
constexpr int64_t kBlockDepth = 256, kBlockColumns = 128, kBlockRows = 1536;
// Fewer rows do not repay packing b once more.
constexpr int64_t kLeastRows = 96;
// With few rows the time goes into reading b, which is faster in long pieces.
// The blocks are then wider and less deep.
constexpr int64_t kFewRows = 32, kStreamColumns = 4 * kBlockColumns;
// Tiles of floats end at whole cache lines, and so at whole packets.
constexpr int64_t kColumnUnit = kCacheLine / sizeof(float);

struct Span {
  int64_t start, size;
};

// Piece `i` of a range that is cut at multiples of `unit`.
Span Piece(int64_t total, int64_t pieces, int64_t i, int64_t unit) {
  const int64_t units = CeilDivide(total, unit);
  const auto cut = [&](int64_t at) {
    return std::min(
        total, (units / pieces * at + std::min(at, units % pieces)) * unit);
  };
  return {cut(i), cut(i + 1) - cut(i)};
}

// The pixel of a plane that one tap of a window sees at each of some places.
struct TapView {
  TapView(const kernels::Window& window, int64_t tap_index, Span places) {
    const kernels::Point tap = kernels::Unravel(tap_index, window.taps);
    kernels::Point place = kernels::Unravel(places.start, window.places);
    for (int64_t j = 0; j < places.size;) {
      const int64_t length =
          std::min(window.places[2] - place[2], places.size - j);
      const auto [origin, begin, end] = window.Inside(place, tap, length);
      if (begin < end) {
        if (pad_count == j) shift = origin - j;
        consecutive =
            consecutive && window.stride[2] == 1 && shift == origin - j;
      }
      for (int64_t x = 0; x < length; ++x, ++j) {
        pixels[j] = x >= begin && x < end ? origin + x * window.stride[2] : -1;
        if (pixels[j] < 0) pads[pad_count++] = j;
      }
      place = place[1] + 1 < window.places[1]
                  ? kernels::Point{place[0], place[1] + 1, 0}
                  : kernels::Point{place[0] + 1, 0, 0};
    }
  }

  int64_t pixels[kBlockColumns];  // Negative in the padding.
  int64_t pads[kBlockColumns];    // The places that see padding.
  int64_t pad_count = 0;
  // Whether every other place j sees pixel j + shift.
  bool consecutive = true;
  int64_t shift = 0;
};

// Lays out a block of b as the multiplier wants it.
template <typename T>
struct Packer {
  T* Place(int64_t k, int64_t j) const {
    const int64_t width = multiplier.panel_width, lane = j & (width - 1);
    return packed + (j - lane) * depth.size + k * width + lane;
  }

  void PutRow(int64_t k, const void* row) const {
    multiplier.spread(static_cast<const char*>(row), columns.size, depth.size,
                      Place(k, 0));
  }

  const char* At(int64_t k, int64_t j) const {
    return b + product.b.At(depth.start + k, columns.start + j) * sizeof(T);
  }

  void PackRows() const {
    constexpr int64_t kAhead = 8;
    // The multiplier has fetched every block but the first.
    const int64_t unfetched = depth.start == 0 ? depth.size : 0;
    for (int64_t k = 0; k < depth.size; ++k) {
      for (int64_t j = 0; j < columns.size && k + kAhead < unfetched;
           j += kCacheLine / sizeof(T))
        __builtin_prefetch(At(k + kAhead, j), 0, 2);
      PutRow(k, At(k, 0));
    }
  }

  // Through a small buffer, so that each line is read and written once.
  void PackColumns() const {
    constexpr int64_t kBand = kCacheLine / sizeof(T);
    const int64_t step = product.b.row_stride * sizeof(T);
    T rows[kBand][kBlockColumns];
    for (int64_t top = 0; top < depth.size; top += kBand) {
      const int64_t count = std::min(kBand, depth.size - top);
      for (int64_t j = 0; j < columns.size; ++j) {
        const char* const from = At(top, j);
        for (int64_t k = 0; k < count; ++k)
          rows[k][j] = LoadUnaligned<T>(from + k * step);
      }
      for (int64_t k = 0; k < count; ++k) PutRow(top + k, rows[k]);
    }
  }

  // Tap by tap, because a tap looks at the same pixels of every plane.
  void PackImage() const {
    const kernels::Window& window = product.window;
    const int64_t taps = kernels::Volume(window.taps),
                  area = kernels::Volume(window.image);
    const kernels::View& image = product.b.view;
    const int64_t size = image.bytes / sizeof(T),
                  first = (b - image.data) / sizeof(T);
    for (int64_t top = 0; top < std::min(taps, depth.size); ++top) {
      const TapView view(window, (depth.start + top) % taps, columns);
      int64_t plane = first + (depth.start + top) / taps * area;
      for (int64_t k = top; k < depth.size; k += taps, plane += area) {
        const int64_t start = plane + view.shift;
        if (view.consecutive && start >= 0 && start + columns.size <= size) {
          PutRow(k, image.data + start * sizeof(T));
          for (int64_t i = 0; i < view.pad_count; ++i)
            *Place(k, view.pads[i]) = 0;
          continue;
        }
        const char* const pixels = image.data + plane * sizeof(T);
        T row[kBlockColumns];
        for (int64_t j = 0; j < columns.size; ++j) {
          row[j] = view.pixels[j] < 0
                       ? 0
                       : LoadUnaligned<T>(pixels + view.pixels[j] * sizeof(T));
        }
        PutRow(k, row);
      }
    }
  }

  // Weights come from main memory, in pieces too short for the hardware to
  // foresee.
  MemoryRows Source() const {
    constexpr int64_t kSize = sizeof(T);
    if (product.convolves) return {};
    const kernels::Matrix& matrix = product.b;
    if (matrix.column_stride == 1) {
      return {At(0, 0), depth.size, columns.size * kSize,
              matrix.row_stride * kSize};
    }
    return {At(0, 0), columns.size, depth.size * kSize,
            matrix.column_stride * kSize};
  }

  void Pack() const {
    if (product.convolves) return PackImage();
    return product.b.column_stride == 1 ? PackRows() : PackColumns();
  }

  const BlockMultiplier& multiplier;
  const Product& product;
  const char* b;
  Span depth, columns;
  T* packed;
};

void* Scratch() {
  struct alignas(kCacheLine) Block {
    double elements[kBlockDepth * kBlockColumns];
  };
  thread_local const auto block = std::make_unique_for_overwrite<Block>();
  return block.get();
}

template <typename T>
void FillWithBias(const kernels::Matrix& bias, int64_t start, Span rows,
                  Span columns, T* out, int64_t out_row) {
  for (int64_t i = 0; i < rows.size; ++i, out += out_row) {
    const int64_t at = start + bias.At(rows.start + i, columns.start);
    if (!bias.view.present() || bias.column_stride == 0) {
      std::fill_n(out, columns.size,
                  bias.view.present() ? bias.view.Get<T>(at) : 0);
    } else {
      std::memcpy(out, bias.view.data + at * sizeof(T),
                  columns.size * sizeof(T));
    }
  }
}

template <typename T>
void MultiplyTile(const BlockMultiplier& multiplier, const Product& p,
                  int64_t batch, Span rows, Span columns) {
  constexpr int64_t kSize = sizeof(T);
  const auto at = p.batch.Offsets(batch);
  T* const out = reinterpret_cast<T*>(p.out.data) +
                 (batch * p.rows + rows.start) * p.columns + columns.start;
  // A convolution's bias, one number for each row, needs no pass of its own.
  const bool by_row = p.bias.view.present() && p.bias.row_stride == 1 &&
                      p.bias.column_stride == 0 && p.depth > 0;
  const char* const row_bias =
      by_row ? p.bias.view.data + (at[2] + rows.start) * kSize : nullptr;
  const bool filled = (p.bias.view.present() && !by_row) || p.depth == 0;
  if (filled) FillWithBias(p.bias, at[2], rows, columns, out, p.columns);
  T* const packed = static_cast<T*>(Scratch());
  const int64_t blocks = CeilDivide(
      p.depth, kBlockDepth / CeilDivide(columns.size, kBlockColumns));
  const auto block = [&](int64_t i) {
    return Packer<T>{multiplier,
                     p,
                     p.b.view.data + at[1] * kSize,
                     Piece(p.depth, blocks, i, 1),
                     columns,
                     packed};
  };
  for (int64_t i = 0; i < blocks; ++i) {
    const Packer<T> packer = block(i);
    packer.Pack();
    const Span depth = packer.depth;
    multiplier.multiply(
        {rows.size, columns.size, depth.size,
         p.a.view.data + (at[0] + p.a.At(rows.start, depth.start)) * kSize,
         p.a.row_stride * kSize, p.a.column_stride * kSize, packed, out,
         p.columns, filled || i > 0, i == 0 ? row_bias : nullptr,
         i + 1 < blocks ? block(i + 1).Source() : MemoryRows{}});
  }
}

// Decodes a block of a quantized b straight into the multiplier's layout.
struct CodePacker {
  // Depth is cut at multiples of this, which are whole words of any codes.
  static constexpr int64_t kDepthUnit = 16;

  void PutRow(int64_t k, const float* row) const {
    routines.f32.spread(reinterpret_cast<const char*>(row), columns.size,
                        depth.size, packed + k * routines.f32.panel_width);
  }

  void PackRows() const {
    static_assert(kStreamColumns <= QuantizedRows::kMaxPiece);
    QuantizedRows rows(routines.quantization, matrix);
    alignas(kCacheLine) float row[kStreamColumns];
    for (int64_t k = 0; k < depth.size; ++k) {
      rows.Decode(depth.start + k, columns.start, columns.size, row);
      PutRow(k, row);
    }
  }

  // What the columns of b have at this depth.
  void Read(const kernels::Numbers& parameter, int64_t k, float* out) const {
    const int64_t at =
        (depth.start + k) / matrix.column_block * parameter.column_stride;
    if (matrix.row_block == 1 && matrix.period >= matrix.rows) {
      return ReadNumbers(parameter, at + columns.start * parameter.row_stride,
                         parameter.row_stride, columns.size, out);
    }
    for (int64_t j = 0; j < columns.size; ++j)
      out[j] = parameter.At(matrix.Start(parameter, columns.start + j) + at);
  }

  // Whole words are transposed, which takes a fraction of the moves that their
  // codes would.
  void PackColumns() const {
    const kernels::Numbers& codes = matrix.codes;
    const int64_t per_word = 32 / codes.bits, block = matrix.column_block;
    const bool varies = matrix.scales.column_stride != 0 ||
                        matrix.zeros.column_stride != 0,
               by_words = codes.row_stride * codes.bits % 8 == 0 &&
                          (!varies || block % per_word == 0);
    const int64_t count = by_words ? depth.size / per_word : 0;
    // The padding keeps the rows apart in the cache.
    alignas(kCacheLine)
        uint32_t words[kBlockDepth / 4][kBlockColumns + kColumnUnit];
    const MemoryRows source = Source();
    for (int64_t j = 0; j < columns.size; ++j) {
      const char* const from = source.start + j * source.stride;
      for (int64_t w = 0; w < count; ++w)
        words[w][j] = LoadUnaligned<uint32_t>(from + w * sizeof(uint32_t));
    }
    for (int64_t w = 0; w < count; ++w)
      std::fill_n(&words[w][columns.size], kColumnUnit, 0);
    alignas(kCacheLine) float zeros[kBlockColumns] = {},
                              scales[kBlockColumns] = {}, row[kBlockColumns];
    for (int64_t k = 0; k < depth.size;) {
      if (k == 0 || (varies && (depth.start + k) % block == 0)) {
        Read(matrix.zeros, k, zeros);
        Read(matrix.scales, k, scales);
      }
      if (k < count * per_word) {
        routines.quantization.spread(
            {columns.size, codes.bits, codes.sign, zeros, scales},
            words[k / per_word], depth.size,
            packed + k * routines.f32.panel_width);
        k += per_word;
        continue;
      }
      ReadNumbers(codes, columns.start * codes.row_stride + depth.start + k,
                  codes.row_stride, columns.size, row);
      for (int64_t j = 0; j < columns.size; ++j)
        row[j] = (row[j] - zeros[j]) * scales[j];
      PutRow(k++, row);
    }
  }

  MemoryRows Source() const {
    const kernels::Numbers& codes = matrix.codes;
    const Span down = transposed ? columns : depth,
               across = transposed ? depth : columns;
    return {codes.view.data +
                (down.start * codes.row_stride + across.start) * codes.bits / 8,
            down.size, CeilDivide(across.size * codes.bits, 8),
            codes.row_stride * codes.bits / 8};
  }

  void Pack() const { return transposed ? PackColumns() : PackRows(); }

  const VectorRoutines& routines;
  const kernels::QuantizedMatrix& matrix;
  bool transposed;
  Span depth, columns;
  float* packed;
};

// A float holds the sum of one block's products of 8-bit numbers exactly, so
// only the blocks have to be added up as integers.
void AddAsIntegers(const VectorRoutines& routines, BlockProduct block) {
  static_assert(kBlockDepth * 255 * 255 <= 1 << 24);
  constexpr int64_t kBand = 4 * kStripRows;
  alignas(kCacheLine) float band[kBand * kStreamColumns];
  auto* sums = static_cast<uint32_t*>(block.out);
  const int64_t stride = block.out_row;
  block.out = band;
  block.out_row = block.columns;
  block.accumulate = false;
  for (int64_t left = block.rows; left > 0; left -= kBand) {
    block.rows = std::min(left, kBand);
    routines.f32.multiply(block);
    for (int64_t i = 0; i < block.rows; ++i, sums += stride) {
      routines.quantization.accumulate(band + i * block.columns, block.columns,
                                       sums);
    }
    block.a += block.rows * block.a_row;
    block.upcoming = {};
  }
}

void MultiplyQuantizedTile(const VectorRoutines& routines, const Product& p,
                           int64_t batch, Span rows, Span columns) {
  constexpr int64_t kSize = sizeof(float);
  const auto at = p.batch.Offsets(batch);
  float* const out = reinterpret_cast<float*>(p.out.data) +
                     (batch * p.rows + rows.start) * p.columns + columns.start;
  FillWithBias(p.bias, at[2], rows, columns, out, p.columns);
  const int64_t blocks = CeilDivide(
      p.depth, kBlockDepth / CeilDivide(columns.size, kBlockColumns));
  const auto block = [&](int64_t i) {
    return CodePacker{routines,
                      *p.quantized,
                      p.quantized_is_transposed,
                      Piece(p.depth, blocks, i, CodePacker::kDepthUnit),
                      columns,
                      static_cast<float*>(Scratch())};
  };
  for (int64_t i = 0; i < blocks; ++i) {
    const CodePacker packer = block(i);
    packer.Pack();
    const BlockProduct product = {
        rows.size,
        columns.size,
        packer.depth.size,
        p.a.view.data +
            (at[0] + p.a.At(rows.start, packer.depth.start)) * kSize,
        p.a.row_stride * kSize,
        p.a.column_stride * kSize,
        packer.packed,
        out,
        p.columns,
        true,
        nullptr,
        i + 1 < blocks ? block(i + 1).Source() : MemoryRows{}};
    if (p.out.dtype == DType::kI32) {
      AddAsIntegers(routines, product);
    } else {
      routines.f32.multiply(product);
    }
  }
}

void RunTile(const VectorRoutines& routines, const Product& p, int64_t batch,
             Span rows, Span columns) {
  if (rows.size == 0 || columns.size == 0) return;
  if (p.quantized != nullptr)
    return MultiplyQuantizedTile(routines, p, batch, rows, columns);
  if (p.out.dtype == DType::kF32)
    return MultiplyTile<float>(routines.f32, p, batch, rows, columns);
  // Packing only moves bits, so it does not care which 8-byte type they are.
  MultiplyTile<uint64_t>(
      p.out.dtype == DType::kF64 ? routines.f64 : routines.i64, p, batch, rows,
      columns);
}

}  // namespace

void Multiply(const VectorRoutines& routines, const Product& product,
              ThreadPool& threads) {
  constexpr double kLeastSharedWork = 1 << 17;
  const bool streams = product.rows <= kFewRows && !product.convolves &&
                       product.b.column_stride == 1 &&
                       !product.quantized_is_transposed;
  int64_t across = CeilDivide(product.columns,
                              streams ? kStreamColumns : kBlockColumns),
          down = CeilDivide(product.rows, kBlockRows);
  const int64_t sharers = threads.size();
  const double work = 1.0 * product.rows * product.columns * product.depth;
  // A few tiles keep the threads equally busy only if they divide evenly.
  if (const int64_t tiles = product.batches * across * down;
      tiles < 8 * sharers && tiles % sharers != 0 && work > kLeastSharedWork) {
    int64_t& cuts =
        product.rows >= kLeastRows * sharers && product.rows > product.columns
            ? down
            : across;
    cuts = CeilDivide(cuts, sharers) * sharers;
  }
  const int64_t cost = std::min(work / 16 / across / down, 1e9);
  const auto run = [&](int64_t tile) {
    RunTile(routines, product, tile / across / down,
            Piece(product.rows, down, tile / across % down, kStripRows),
            Piece(product.columns, across, tile % across, kColumnUnit));
  };
  if (cost > kLeastSharedWork)
    return threads.For(product.batches * across * down, run);
  threads.ForRanges(product.batches * across * down, cost,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t tile = begin; tile < end; ++tile) run(tile);
                    });
}

void MultiplyOnThisThread(const VectorRoutines& routines,
                          const Product& product) {
  for (int64_t start = 0; start < product.columns; start += kBlockColumns) {
    RunTile(routines, product, 0, {0, product.rows},
            {start, std::min(kBlockColumns, product.columns - start)});
  }
}

}  // namespace ferry::runtime
