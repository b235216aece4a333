#include "ferry/runtime/cpu/tile.h"

#include <array>
#include <memory>

#include "ferry/runtime/cpu/packing.h"
#include "ferry/runtime/device/packed_weight.h"

namespace ferry::runtime {
namespace {

using kernels::CeilDivide;

// The pieces in which a product with few rows reads b.
constexpr int64_t kStreamColumns = 1024, kStreamDepth = 16;

char* Scratch() {
  struct alignas(kCacheLine) Memory {
    char bytes[kBlockDepth * kBlockColumns * sizeof(double)];
  };
  thread_local const auto memory = std::make_unique_for_overwrite<Memory>();
  return memory->bytes;
}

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
        (job_.method == Method::kReadPacked && p_.rows == 1 &&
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
    const bool is_packed = job_.packed_a != nullptr;
    const int64_t a_row = is_packed ? block.depth.size : p_.a.row_stride;
    return {
        .rows = rows_.size,
        .columns = block.columns.size,
        .depth = block.depth.size,
        .a =
            is_packed
                ? job_.packed_a +
                      (block.depth.start * p_.rows + rows_.start * a_row) * size
                : p_.a.view.data +
                      (at_[0] + p_.a.At(rows_.start, block.depth.start)) * size,
        .a_row = a_row * size,
        .a_column = p_.a.column_stride * size,
        .b = panels,
        .b_row = line,
        .b_panel =
            (job_.method == Method::kReadPacked ? p_.depth : block.depth.size) *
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
  const kernels::Product& p_;
  Span rows_;
  std::array<int64_t, 3> at_;  // Where the batch starts in a, b and the bias.
  int64_t first_result_;
};

}  // namespace

void ComputeTile(const Job& job, int64_t batch, Span rows, Span columns) {
  Tile(job, batch, rows).Compute(columns);
}

void FinishPlane(const Job& job, int64_t batch, const float* sums,
                 int64_t stride) {
  Tile(job, batch, {0, 1}).FinishPlane(sums, stride);
}

}  // namespace ferry::runtime
