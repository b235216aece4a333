#include "ferry/runtime/cpu/product.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/cpu/code_packing.h"
#include "ferry/runtime/cpu/packing.h"
#include "ferry/runtime/device/packed_weight.h"

namespace ferry::runtime {
namespace {

using kernels::CeilDivide;
using kernels::Product;

// The results of one block of columns stay in the cache.
constexpr int64_t kBlockRows = 1536;
// With so few rows, the time goes into reading b. It is then read where it is,
// in long pieces of a few rows.
constexpr int64_t kFewRows = 12, kStreamColumns = 1024, kStreamDepth = 16;
// Up to so many rows each go through a packed weight on their own.
constexpr int64_t kSingleRows = 1, kFewRowsForCodes = 4;

char* Scratch() {
  struct alignas(kCacheLine) Memory {
    char bytes[kBlockDepth * kBlockColumns * sizeof(double)];
  };
  thread_local const auto memory = std::make_unique_for_overwrite<Memory>();
  return memory->bytes;
}

// The ways to get at b.
enum class Method : uint8_t {
  kPackBlocks,
  kReadInPlace,
  kReadPacked,  // Each panel has the whole depth.
  kReadPackedCodes,
};

// A product, and what has been decided about it.
struct Job {
  Job(const VectorRoutines& given, const Product& product)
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
  // One of so many parts of the columns. A few that are left over join the
  // last.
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
  const Product& p;
  const BlockMultiplier& multiplier;
  int64_t size;  // Of an element.
  Method method = Method::kPackBlocks;
  CodePanels codes = {};
};

// Some rows of one batch of the result.
class Tile {
 public:
  Tile(const Job& job, int64_t batch, Span rows)
      : job_(job),
        p_(job.p),
        rows_(rows),
        at_(p_.batch.Offsets(batch)),
        first_result_((batch * p_.rows + rows.start) * p_.columns) {}

  void Compute(Span columns) const {
    if (rows_.size == 0 || columns.size == 0) return;
    if (job_.method == Method::kReadPackedCodes ||
        (job_.method == Method::kReadPacked && p_.rows <= kSingleRows &&
         p_.out.dtype == DType::kF32 && p_.a.column_stride == 1))
      return RowByRow(columns);
    if (job_.method != Method::kReadInPlace) return ByBlocks(columns);
    const int64_t whole = columns.size - columns.size % kColumnUnit;
    for (int64_t j = 0; j < whole; j += kStreamColumns)
      InPlace({columns.start + j, std::min(kStreamColumns, whole - j)});
    ByBlocks({columns.start + whole, columns.size - whole});
  }

  void FinishPlane(const float* sums, int64_t stride) const {
    const int64_t width = p_.window.places[2], line = width * job_.size;
    BlockProduct block = {.rows = p_.columns / width,
                          .columns = width,
                          .partial = reinterpret_cast<const char*>(sums),
                          .partial_row = stride * job_.size,
                          .result = ResultOf({{0, p_.depth}, {0, p_.columns}})};
    block.result.out_row = line;
    for (BlockResult::Addend& addend : block.result.addends)
      addend.row = addend.repeats ? 0 : line;
    job_.multiplier.multiply(block);
    Activate({0, p_.columns});
  }

 private:
  const char* b() const { return p_.b.view.data + at_[1] * job_.size; }

  BlockResult ResultOf(Block block) const {
    const int64_t size = job_.size, first = first_result_ + block.columns.start;
    BlockResult result = {p_.out.data + first * size, p_.columns * size};
    const auto add = [&](const char* data, int64_t row, bool repeats) {
      result.addends[result.addend_count++] = {data, row, repeats};
    };
    if (block.depth.start > 0) add(result.out, result.out_row, false);
    if (block.depth.end() < p_.depth) return result;
    if (const kernels::Matrix& bias = p_.bias; bias.view.present()) {
      add(bias.view.data +
              (at_[2] + bias.At(rows_.start, block.columns.start)) * size,
          bias.row_stride * size, bias.column_stride == 0);
    }
    if (p_.epilogue == nullptr) return result;
    for (const auto& [view, is_row] : p_.epilogue->addends) {
      if (!view.present()) continue;
      add(view.data + (is_row ? block.columns.start : first) * size,
          is_row ? 0 : result.out_row, false);
    }
    result.rectifies = p_.epilogue->activates &&
                       p_.epilogue->activation.op == kernels::UnaryOp::kRelu;
    return result;
  }

  // With b in packed panels.
  BlockProduct ProductOf(Block block, const char* panels) const {
    const int64_t size = job_.size, line = job_.multiplier.panel_width * size;
    return {.rows = rows_.size,
            .columns = block.columns.size,
            .depth = block.depth.size,
            .a = p_.a.view.data +
                 (at_[0] + p_.a.At(rows_.start, block.depth.start)) * size,
            .a_row = p_.a.row_stride * size,
            .a_column = p_.a.column_stride * size,
            .b = panels,
            .b_row = line,
            .b_panel = (job_.method == Method::kReadPacked ? p_.depth
                                                           : block.depth.size) *
                       line,
            .result = ResultOf(block)};
  }

  // While the finished columns are still in the cache.
  void Activate(Span columns) const {
    if (p_.epilogue == nullptr || !p_.epilogue->activates ||
        p_.epilogue->activation.op == kernels::UnaryOp::kRelu)
      return;
    float* row =
        reinterpret_cast<float*>(p_.out.data) + first_result_ + columns.start;
    for (int64_t i = 0; i < rows_.size; ++i, row += p_.columns)
      job_.routines.unary(p_.epilogue->activation, row, row, columns.size);
  }

  MemoryRows Source(Block block) const {
    if (block.depth.size == 0) return {};
    if (job_.method == Method::kReadPacked) {
      const int64_t width = job_.multiplier.panel_width,
                    line = width * job_.size;
      return {p_.packed->bytes.data() + job_.PackedOffset(block),
              CeilDivide(block.columns.size, width), block.depth.size * line,
              p_.depth * line};
    }
    return p_.quantized != nullptr ? SourceOfCodes(p_, block)
                                   : SourceOfBlock(p_, b(), block);
  }

  const char* Panels(Block block) const {
    if (block.depth.size == 0) return Scratch();
    if (job_.method == Method::kReadPacked) return Source(block).start;
    if (p_.quantized != nullptr) {
      DecodeBlock(job_.routines.products, p_, block,
                  reinterpret_cast<float*>(Scratch()));
    } else {
      PackBlock(job_.multiplier, p_, b(), block, Scratch(), block.depth.size);
    }
    return Scratch();
  }

  // The 49 pixels of a 7 x 7 image would otherwise take the time of 59. Other
  // products go without, so that equal columns give equal results.
  int64_t DottedColumns(Block block) const {
    const int64_t lanes = job_.multiplier.lanes,
                  rest = block.columns.size % lanes;
    return p_.has_pixel_columns && p_.out.dtype == DType::kF32 &&
                   block.depth.size >= 8 * lanes && rest <= lanes / 2
               ? rest
               : 0;
  }

  void ByBlocks(Span all) const {
    // An image has just been computed, so it is not fetched ahead. That leaves
    // room for wider blocks, which share the work on a window's taps, or spare
    // a small image a second pass over the weights.
    const bool is_image = p_.has_pixel_columns && job_.size == sizeof(float),
               is_wide =
                   is_image && (p_.convolves || all.size <= 2 * kBlockColumns);
    const int64_t count =
        CeilDivide(all.size, is_wide ? 2 * kBlockColumns : kBlockColumns);
    const auto first_block = [&](int64_t i) {
      return Block{job_.DepthFrom(0), Piece(all, count, i, job_.unit())};
    };
    for (int64_t i = 0; i < count; ++i) {
      Block block = first_block(i);
      do {
        const Block below = {job_.DepthFrom(block.depth.end()), block.columns};
        BlockProduct product = ProductOf(block, Panels(block));
        product.dotted_columns = DottedColumns(block);
        if (!is_image) {
          product.upcoming =
              Source(below.depth.size == 0 && i + 1 < count ? first_block(i + 1)
                                                            : below);
        }
        if (p_.out.dtype == DType::kI32) {
          AddAsIntegers(product, block.depth.start == 0);
        } else {
          job_.multiplier.multiply(product);
        }
        block = below;
      } while (block.depth.size > 0);
      Activate(block.columns);
    }
  }

  // A float holds the sum of one block's products of 8-bit numbers exactly, so
  // only the blocks have to be added up as integers.
  void AddAsIntegers(BlockProduct block, bool is_first) const {
    static_assert(kBlockDepth * 255 * 255 <= 1 << 24);
    constexpr int64_t kBand = 4 * kStripRows;
    alignas(kCacheLine) float band[kBand][kBlockColumns];
    auto* sums = reinterpret_cast<uint32_t*>(block.result.out);
    block.result = {reinterpret_cast<char*>(band), sizeof band[0]};
    for (int64_t left = block.rows; left > 0; left -= kBand) {
      block.rows = std::min(left, kBand);
      job_.multiplier.multiply(block);
      for (int64_t i = 0; i < block.rows; ++i, sums += p_.columns) {
        if (is_first) std::fill_n(sums, block.columns, 0);
        job_.routines.products.quantization.accumulate(band[i], block.columns,
                                                       sums);
      }
      block.a += block.rows * block.a_row;
      block.upcoming = {};
    }
  }

  // For whole packets of columns.
  void InPlace(Span columns) const {
    static_assert(kFewRows * kStreamColumns <= kBlockDepth * kBlockColumns);
    // Short rows lie close together anyway.
    const int64_t step =
                      p_.columns <= kBlockColumns ? kBlockDepth : kStreamDepth,
                  partial_row = columns.size * job_.size;
    const auto piece = [&](int64_t k) {
      return Block{{k, std::clamp<int64_t>(p_.depth - k, 0, step)}, columns};
    };
    for (int64_t k = 0; k < p_.depth; k += step) {
      const Block block = {job_.DepthFrom(k - k % kBlockDepth), columns};
      BlockProduct product = ProductOf(piece(k), Source(piece(k)).start);
      product.b_row = p_.b.row_stride * job_.size;
      product.b_panel = job_.multiplier.panel_width * job_.size;
      product.partial = k > block.depth.start ? Scratch() : nullptr;
      product.partial_row = partial_row;
      product.result = k + step < block.depth.end()
                           ? BlockResult{Scratch(), partial_row}
                           : ResultOf(block);
      // The processor's own prefetching keeps up with one row.
      if (rows_.size > 1) product.upcoming = Source(piece(k + step));
      job_.multiplier.multiply(product);
    }
    Activate(columns);
  }

  // `sums` gets whole panels.
  void SumRow(const char* a, Span columns, float* sums) const {
    const ProductRoutines& routines = job_.routines.products;
    const char* const packed = p_.packed->bytes.data();
    if (job_.method == Method::kReadPackedCodes) {
      const CodePanels& codes = job_.codes;
      const int64_t words = codes.WordsBefore(p_.depth);
      const uint32_t* panel = reinterpret_cast<const uint32_t*>(packed) +
                              columns.start / codes.width * words;
      for (int64_t j = 0; j < columns.size; j += codes.width, panel += words) {
        routines.quantization.multiply({a, p_.depth, p_.quantized->codes.bits,
                                        panel, codes.group, sums + j});
      }
      return;
    }
    // Each stream goes through neighbouring panels. Past the end, a stream
    // repeats the last panel into a place that nothing reads.
    const int64_t width = routines.f32.panel_width,
                  panels = CeilDivide(columns.size, width),
                  rounds = CeilDivide(panels, RowProduct::kPanels);
    for (int64_t round = 0; round < rounds; ++round) {
      RowProduct product = {a, p_.depth};
      for (int i = 0; i < RowProduct::kPanels; ++i) {
        const int64_t panel = i * rounds + round;
        product.panels[i] =
            packed + (columns.start + std::min(panel, panels - 1) * width) *
                         p_.depth * job_.size;
        product.sums[i] = sums + panel * width;
      }
      routines.multiply_row(product);
    }
  }

  void RowByRow(Span all) const {
    static_assert(kStreamColumns * sizeof(float) %
                      (RowProduct::kPanels * kMaxPanelBytes) ==
                  0);
    alignas(kCacheLine) float sums[kFewRowsForCodes][kStreamColumns];
    for (int64_t first = all.start; first < all.end();
         first += kStreamColumns) {
      const Span columns = {first, std::min(kStreamColumns, all.end() - first)};
      BlockProduct block = ProductOf({{0, p_.depth}, columns}, Scratch());
      for (int64_t i = 0; i < rows_.size; ++i)
        SumRow(block.a + i * block.a_row, columns, sums[i]);
      // A product without depth only finishes the sums.
      block.depth = block.b_panel = 0;
      block.partial = reinterpret_cast<const char*>(sums);
      block.partial_row = sizeof sums[0];
      job_.multiplier.multiply(block);
      Activate(columns);
    }
  }

  const Job& job_;
  const Product& p_;
  Span rows_;
  std::array<int64_t, 3> at_;  // Where the batch starts in a, b and the bias.
  int64_t first_result_;
};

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
    (product.quantized != nullptr ? UsePackedCodes : UsePackedFloats)(
        job, threads, packed_memory);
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
          Tile(job, i / tiles,
               Piece({0, product.rows}, cuts.down, i % tiles / cuts.across, 1))
              .Compute(job.Columns(cuts.across, i % cuts.across));
        }
      });
}

void MultiplyOnThisThread(const VectorRoutines& routines,
                          const Product& product) {
  const Job job(routines, product);
  Tile(job, 0, {0, product.rows}).Compute({0, product.columns});
}

void FinishPlane(const VectorRoutines& routines, const Product& product,
                 int64_t batch, const float* sums, int64_t stride) {
  const Job job(routines, product);
  Tile(job, batch, {0, 1}).FinishPlane(sums, stride);
}

}  // namespace ferry::runtime
