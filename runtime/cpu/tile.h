// Computes one part of a product's result, on the calling thread.
#ifndef FERRY_RUNTIME_CPU_TILE_H_
#define FERRY_RUNTIME_CPU_TILE_H_

#include <algorithm>
#include <cstdint>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/cpu/code_packing.h"
#include "ferry/runtime/cpu/vector_routines.h"
#include "ferry/runtime/kernels/product.h"

namespace ferry::runtime {

// With so few rows, the time goes into reading b. It is then read where it is,
// in long pieces of a few rows.
inline constexpr int64_t kFewRows = 12;
// With more rows, decoding a block once is faster than doing so for each row.
inline constexpr int64_t kFewRowsForCodes = 4;

// The ways to get at b.
enum class Method : uint8_t {
  kPackBlocks,
  kReadInPlace,
  kReadPacked,  // Each panel has the whole depth.
  kReadPackedCodes,
};

// A product, and what has been decided about it.
struct Job {
  Job(const VectorRoutines& given, const kernels::Product& product)
      : routines(given),
        p(product),
        multiplier(p.out.dtype == DType::kF64 ? given.products.f64
                   : p.out.dtype == DType::kI64 || p.out.dtype == DType::kU64
                       ? given.products.i64
                       : given.products.f32),
        size(p.out.element_size) {
    if (p.rows <= kFewRows && p.depth > 0 && p.quantized == nullptr &&
        !p.has_pixel_columns && p.b.column_stride == 1)
      method = Method::kReadInPlace;
  }

  // What columns may be cut at.
  int64_t unit() const {
    if (method == Method::kReadPackedCodes) return codes.width;
    return method == Method::kPackBlocks
               ? kColumnUnit
               : std::max(multiplier.panel_width, kColumnUnit);
  }
  int64_t PackedOffset(Block block) const {
    return (block.columns.start * p.depth +
            block.depth.start * multiplier.panel_width) *
           size;
  }
  // Part `i` of the columns. A few that are left over join the last part.
  Span Columns(int64_t parts, int64_t i) const {
    const int64_t rest = p.columns % unit(),
                  extra = 2 * rest < unit() && p.columns >= parts * unit()
                              ? rest
                              : 0;
    Span part = Piece({0, p.columns - extra}, parts, i, unit());
    if (i + 1 == parts) part.size += extra;
    return part;
  }
  Span DepthFrom(int64_t start) const {
    return {start, std::min(kBlockDepth, p.depth - start)};
  }

  const VectorRoutines& routines;
  const kernels::Product& p;
  const BlockMultiplier& multiplier;
  int64_t size;  // Of an element.
  Method method = Method::kPackBlocks;
  CodePanels codes = {};
  // If not null, a as [block of depth][row][depth], which is read in one
  // stream.
  const char* packed_a = nullptr;
};

void ComputeTile(const Job& job, int64_t batch, Span rows, Span columns);

// For a convolution with one row: makes one batch of the result from its sums.
// Their lines lie `stride` apart, and are read in whole packets.
void FinishPlane(const Job& job, int64_t batch, const float* sums,
                 int64_t stride);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_TILE_H_
