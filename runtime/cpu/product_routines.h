// The inner loops of matrix products. Like those of vector_routines.h, they are
// compiled once for each instruction set.
#ifndef FERRY_RUNTIME_CPU_PRODUCT_ROUTINES_H_
#define FERRY_RUNTIME_CPU_PRODUCT_ROUTINES_H_

#include <cstdint>

namespace ferry::runtime {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kMaxPanelBytes = 256;
inline constexpr int kStripRows = 6;
// Every way to multiply adds up the products of one block of this depth, and
// then the blocks in order. So no bit of a result depends on the number of
// threads, or on whether a weight has been packed ahead.
inline constexpr int64_t kBlockDepth = 256;

struct MemoryRows {
  const char* start;
  int64_t rows, row_bytes, stride;
};

// What becomes of the sums of a block. Strides are in bytes, and addresses may
// have any alignment.
struct BlockResult {
  struct Addend {
    const char* data;
    int64_t row;
    bool repeats;  // It has one number for all columns.
  };
  // An earlier block's result, the bias, and two fused nodes.
  static constexpr int kMaxAddends = 4;

  char* out;
  int64_t out_row;
  int addend_count = 0;
  Addend addends[kMaxAddends];  // In this order; they may be `out`.
  bool rectifies = false;       // Negative results then become 0.
};

// a * b, for blocks that fit in the cache. Each sum runs through the depth in
// order. Strides are in bytes.
struct BlockProduct {
  int64_t rows, columns, depth;
  const char* a;
  int64_t a_row, a_column;
  // In panels of `panel_width` columns. Rows are read in whole packets.
  const char* b;
  int64_t b_row, b_panel;
  // If not null, the sums go on from these, which are read in whole packets.
  const char* partial;
  int64_t partial_row;
  BlockResult result;
  // What the next block is read from. It is brought into the cache meanwhile.
  MemoryRows upcoming;
  // So many columns follow the last whole packet, and fill at most half of one.
  // They are computed as dot products, in another order. Only for floats, with
  // dense rows of a and no `partial`.
  int64_t dotted_columns;
};

// Elements that are dealt out to panels, as rows of b. Strides are in bytes.
struct PanelCopy {
  int64_t rows, columns;
  const char* from;
  int64_t from_row, from_column;
  char* to;
  int64_t to_row, to_panel;
};

// Some lanes of the packet that starts at a column of b.
struct PacketPart {
  int64_t offset;  // Where lane 0 would lie in its row, in elements.
  int32_t column;
  uint32_t lanes;  // One bit for each.
};

// The same for rows that are read in parts, in the order of their columns. Each
// packet has at least one, and lanes that are in none become 0.
struct PanelGather {
  PanelCopy copy;
  const PacketPart *parts, *parts_end;
  bool reads_packets;  // Whether the other lanes of a part may be read too.
};

// One dense row of a times several whole panels of b, with the very sums that
// their blocks would add up to. Memory delivers several streams faster than
// one.
struct RowProduct {
  static constexpr int kPanels = 4;

  const char* a;
  int64_t depth;
  const char* panels[kPanels];
  float* sums[kPanels];
};

// sums[j] = the sum of weights[t] * pixels[offsets[t] + j] over all taps t.
struct TapSums {
  // How far beyond `count` both arrays may be touched.
  static constexpr int64_t kMaxExcess = 128;

  const char* weights;
  const int64_t* offsets;
  int64_t taps;
  const float* pixels;
  int64_t count;
  float* sums;
};

struct BlockMultiplier {
  int64_t lanes, panel_width;  // In elements; powers of two.
  void (*multiply)(const BlockProduct& block);
  void (*pack)(const PanelCopy& copy);
  void (*gather)(const PanelGather& gather);
};

// Integers that stand for (code - zero) * scale, with a zero and a scale for
// each of `count` places. `bits` and `sign` are as in `kernels::Numbers`.
struct CodeRun {
  int64_t count;
  int bits, sign;
  const float *zeros, *scales;
};

// One row of floats times a panel of unsigned codes, with the very sums that
// the blocks of the decoded panel would add up to.
struct CodeProduct {
  const char* a;  // Dense.
  int64_t depth;  // A multiple of the codes in a word.
  int bits;
  // For each `group` of rows: a row of zeros, one of scales, and then rows of
  // words that each hold a column's codes for 32 / bits rows.
  const uint32_t* panel;
  int64_t group;  // It divides kBlockDepth.
  float* sums;
};

struct QuantizationRoutines {
  // Of codes that follow each other from the start of a byte.
  void (*decode)(const CodeRun& run, const char* codes, float* out);
  // Each word holds a column's codes for 32 / bits rows of b, which are dealt
  // out to f32 panels of this depth. The arrays are read in whole packets.
  void (*spread)(const CodeRun& run, const uint32_t* words, int64_t depth,
                 float* packed);
  // To the 256 codes from `lowest` on.
  void (*encode)(const CodeRun& run, const float* x, float lowest, char* codes);
  // Adds whole numbers to `sums`, which wrap around.
  void (*accumulate)(const float* x, int64_t n, uint32_t* sums);

  int64_t panel_width;  // Of a `CodeProduct`; a power of two.
  void (*multiply)(const CodeProduct& product);
};

struct ProductRoutines {
  BlockMultiplier f32, f64, i64;
  void (*multiply_row)(const RowProduct& product);  // In f32.
  void (*sum_taps)(const TapSums& taps);
  QuantizationRoutines quantization;
};

namespace portable {
extern const ProductRoutines kProductRoutines;
}
namespace avx2 {
extern const ProductRoutines kProductRoutines;
}
namespace avx512 {
extern const ProductRoutines kProductRoutines;
}

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_PRODUCT_ROUTINES_H_
