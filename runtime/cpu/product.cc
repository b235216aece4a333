#include "ferry/runtime/cpu/product.h"

#include <algorithm>
#include <utility>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/cpu/code_packing.h"
#include "ferry/runtime/cpu/packing.h"
#include "ferry/runtime/cpu/tile.h"
#include "ferry/runtime/device/packed_weight.h"

namespace ferry::runtime {
namespace {

using kernels::CeilDivide;
using kernels::Product;

// The results of one block of columns stay in the cache.
constexpr int64_t kBlockRows = 1536;

// Packing costs more than it saves in one product, so it waits for the second.
bool ShouldPack(PackedWeight& weight, int64_t bytes, MemoryPool& memory) {
  if (weight.bytes.size() > 0 || !std::exchange(weight.was_read, true))
    return false;
  weight.bytes = memory.Allocate(bytes).value_or(Bytes());
  return weight.bytes.size() > 0;
}

void UsePackedFloats(Job& job, ThreadPool& threads, MemoryPool& memory) {
  const Product& p = job.p;
  PackedWeight& weight = *p.packed;
  if (ShouldPack(
          weight,
          p.depth * RoundUp(p.columns, job.multiplier.panel_width) * job.size,
          memory)) {
    threads.For(CeilDivide(p.columns, kBlockColumns), [&](int64_t i) {
      const Span columns = {
          i * kBlockColumns,
          std::min(kBlockColumns, p.columns - i * kBlockColumns)};
      for (int64_t k = 0; k < p.depth; k += kBlockDepth) {
        const Block block = {job.DepthFrom(k), columns};
        PackBlock(job.multiplier, p, p.b.view.data, block,
                  weight.bytes.mutable_data() + job.PackedOffset(block),
                  p.depth);
      }
    });
  }
  if (weight.bytes.size() > 0) job.method = Method::kReadPacked;
}

void UsePackedFilters(Job& job, ThreadPool& threads, MemoryPool& memory) {
  const Product& p = job.p;
  PackedWeight& weight = *p.packed;
  if (p.depth <= kBlockDepth) return;
  if (ShouldPack(weight, p.rows * p.depth * job.size, memory)) {
    threads.For(CeilDivide(p.depth, kBlockDepth), [&](int64_t i) {
      const Span depth = job.DepthFrom(i * kBlockDepth);
      char* to = weight.bytes.mutable_data() + depth.start * p.rows * job.size;
      for (int64_t row = 0; row < p.rows; ++row) {
        to = std::copy_n(p.a.view.data + p.a.At(row, depth.start) * job.size,
                         depth.size * job.size, to);
      }
    });
  }
  if (weight.bytes.size() > 0) job.packed_a = weight.bytes.data();
}

void UsePackedCodes(Job& job, ThreadPool& threads, MemoryPool& memory) {
  const Product& p = job.p;
  const auto codes = CodePanels::Of(job.routines.products, p);
  if (!codes || p.rows > kFewRowsForCodes || p.a.column_stride != 1 ||
      p.out.dtype != DType::kF32)
    return;
  PackedWeight& weight = *p.packed;
  const int64_t panels = CeilDivide(p.columns, codes->width),
                words = codes->WordsBefore(p.depth);
  if (ShouldPack(weight, panels * words * sizeof(uint32_t), memory)) {
    threads.For(panels, [&](int64_t i) {
      codes->Pack(
          p, i,
          reinterpret_cast<uint32_t*>(weight.bytes.mutable_data()) + i * words);
    });
  }
  if (weight.bytes.size() == 0) return;
  job.method = Method::kReadPackedCodes;
  job.codes = *codes;
}

// Into how many pieces the rows and the columns of each batch are cut.
struct Cuts {
  int64_t down, across;
};

Cuts ChooseCuts(const Job& job, int64_t threads, double work) {
  // In multiplications. Long tasks lose less to their unfetched first block.
  constexpr double kLeastSharedWork = 1 << 17, kWorkOfTask = 1 << 25;
  const Product& p = job.p;
  const int64_t down = CeilDivide(p.rows, kBlockRows), tiles = p.batches * down;
  if (threads == 1 || work < kLeastSharedWork || tiles >= 4 * threads)
    return {down, 1};
  // The time of the largest piece. Getting at b costs as much as a few rows.
  const auto time = [&](Cuts cuts) {
    return (Piece({0, p.rows}, cuts.down, 0, 1).size + 2 * kStripRows) *
           std::max(job.Columns(cuts.across, 0).size,
                    job.Columns(cuts.across, cuts.across - 1).size);
  };
  const int64_t share = tiles % threads == 0 ? 1 : threads;
  const Cuts by_rows = {down * share, 1}, by_columns = {down, share};
  Cuts cuts = time(by_rows) < time(by_columns) ? by_rows : by_columns;
  // More tasks let one thread make up for another that is held up.
  if (work / share > 4 * kWorkOfTask && p.columns >= 4 * kBlockColumns * share)
    cuts.across *= 2;
  return cuts;
}

}  // namespace

void Multiply(const VectorRoutines& routines, const Product& product,
              ThreadPool& threads, MemoryPool& packed_memory) {
  Job job(routines, product);
  if (product.packed != nullptr && product.depth > 0) {
    (product.has_pixel_columns ? UsePackedFilters
     : product.quantized != nullptr
         ? UsePackedCodes
         : UsePackedFloats)(job, threads, packed_memory);
  }
  const double work = 1.0 * std::max<int64_t>(product.rows, kStripRows) *
                      product.columns * std::max<int64_t>(product.depth, 1);
  const Cuts cuts = ChooseCuts(job, threads.available(), work);
  const int64_t tiles = cuts.down * cuts.across;
  threads.ForRanges(
      product.batches * tiles,
      tiles > 1 ? INT32_MAX : static_cast<int64_t>(std::min(work / 8, 1e9)),
      [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          ComputeTile(
              job, i / tiles,
              Piece({0, product.rows}, cuts.down, i % tiles / cuts.across, 1),
              job.Columns(cuts.across, i % cuts.across));
        }
      });
}

void MultiplyOnThisThread(const VectorRoutines& routines,
                          const Product& product) {
  ComputeTile(Job(routines, product), 0, {0, product.rows},
              {0, product.columns});
}

}  // namespace ferry::runtime
