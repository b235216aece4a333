#include "ferry/runtime/cpu/product.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "ferry/core/tensor/bytes.h"

namespace ferry::runtime {
namespace {

using kernels::CeilDivide;
using kernels::Product;

// A packed block of b stays in the L2 cache, and a strip of a in L1.
constexpr int64_t kBlockDepth = 256, kBlockColumns = 128, kBlockRows = 1536;
// Fewer rows do not repay packing b once more.
constexpr int64_t kLeastRows = 96;
constexpr int64_t kWidestPanel = kMaxPanelBytes / sizeof(float);
constexpr int64_t kCacheLine = 64;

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

// Lays out a block of b as the multiplier wants it.
template <typename T>
struct Packer {
  // Spreads one row over the panels.
  void PutRow(int64_t k, const char* row) const {
    T* to = packed + k * width;
    int64_t j = 0;
    for (; j + width <= columns.size; j += width, to += depth.size * width) {
      // A size that the compiler knows saves a call.
      if (width * sizeof(T) == kMaxPanelBytes) {
        std::memcpy(to, row + j * sizeof(T), kMaxPanelBytes);
      } else {
        std::memcpy(to, row + j * sizeof(T), width * sizeof(T));
      }
    }
    if (j == columns.size) return;
    std::memset(to, 0, width * sizeof(T));
    std::memcpy(to, row + j * sizeof(T), (columns.size - j) * sizeof(T));
  }

  const char* At(int64_t k, int64_t j) const {
    return b + product.b.At(depth.start + k, columns.start + j) * sizeof(T);
  }

  void PackRows() const {
    constexpr int64_t kAhead = 8;
    for (int64_t k = 0; k < depth.size; ++k) {
      // Weights come from memory, in pieces too short for the hardware to
      // foresee.
      for (int64_t j = 0; j < columns.size && k + kAhead < depth.size;
           j += kCacheLine / sizeof(T))
        __builtin_prefetch(At(k + kAhead, j));
      PutRow(k, At(k, 0));
    }
  }

  void PackColumns() const {
    const int64_t step = product.b.row_stride * sizeof(T);
    for (int64_t j = 0; j < CeilDivide(columns.size, width) * width; ++j) {
      T* const to = packed + j / width * width * depth.size + j % width;
      const char* const from = At(0, std::min(j, columns.size - 1));
      for (int64_t k = 0; k < depth.size; ++k)
        to[k * width] = LoadUnaligned<T>(from + k * step);
    }
  }

  // What one tap sees of one plane, a line of the output at a time.
  void GatherTap(const char* plane, const kernels::Point& tap,
                 kernels::Point place, T* row) const {
    const kernels::Window& window = product.window;
    const int64_t stride = window.stride[2];
    std::fill_n(row, columns.size, 0);
    for (int64_t j = 0, length = 0; j < columns.size; j += length) {
      length = std::min(window.places[2] - place[2], columns.size - j);
      const auto [origin, begin, end] = window.Inside(place, tap, length);
      if (stride == 1 && begin < end) {
        std::memcpy(row + j + begin, plane + (origin + begin) * sizeof(T),
                    (end - begin) * sizeof(T));
      } else {
        for (int64_t x = begin; x < end; ++x)
          row[j + x] =
              LoadUnaligned<T>(plane + (origin + x * stride) * sizeof(T));
      }
      place = place[1] + 1 < window.places[1]
                  ? kernels::Point{place[0], place[1] + 1, 0}
                  : kernels::Point{place[0] + 1, 0, 0};
    }
  }

  void PackImage() const {
    const kernels::Window& window = product.window;
    const int64_t taps = kernels::Volume(window.taps);
    const kernels::Point place = kernels::Unravel(columns.start, window.places);
    T row[kBlockColumns];
    for (int64_t k = 0; k < depth.size; ++k) {
      const char* const plane = b + (depth.start + k) / taps *
                                        kernels::Volume(window.image) *
                                        sizeof(T);
      GatherTap(plane, kernels::Unravel((depth.start + k) % taps, window.taps),
                place, row);
      PutRow(k, reinterpret_cast<const char*>(row));
    }
  }

  void Pack() const {
    if (product.convolves) return PackImage();
    return product.b.column_stride == 1 ? PackRows() : PackColumns();
  }

  const Product& product;
  const char* b;
  Span depth, columns;
  int64_t width;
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
  const bool filled = p.bias.view.present() || p.depth == 0;
  if (filled) FillWithBias(p.bias, at[2], rows, columns, out, p.columns);
  T* const packed = static_cast<T*>(Scratch());
  for (int64_t i = 0, blocks = CeilDivide(p.depth, kBlockDepth); i < blocks;
       ++i) {
    const Span depth = Piece(p.depth, blocks, i, 1);
    const char* const b = p.b.view.data + at[1] * kSize;
    Packer<T>{p, b, depth, columns, multiplier.panel_width, packed}.Pack();
    multiplier.multiply(
        {rows.size, columns.size, depth.size,
         p.a.view.data + (at[0] + p.a.At(rows.start, depth.start)) * kSize,
         p.a.row_stride * kSize, p.a.column_stride * kSize, packed, out,
         p.columns, filled || i > 0});
  }
}

void RunTile(const VectorRoutines& routines, const Product& p, int64_t batch,
             Span rows, Span columns) {
  if (rows.size == 0 || columns.size == 0) return;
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
  int64_t across = CeilDivide(product.columns, kBlockColumns),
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
            Piece(product.rows, down, tile / across % down, 6),
            Piece(product.columns, across, tile % across, kWidestPanel));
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
