// The inner loops that are written with Eigen and compiled once for each
// instruction set. They take plain pointers and call no inline function of the
// project, because the linker could keep an AVX copy for everyone.
#ifndef FERRY_RUNTIME_CPU_VECTOR_ROUTINES_H_
#define FERRY_RUNTIME_CPU_VECTOR_ROUTINES_H_

#include <cstdint>

#include "ferry/runtime/kernels/binary.h"
#include "ferry/runtime/kernels/unary.h"

namespace ferry::runtime {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kMaxPanelBytes = 256;
inline constexpr int kStripRows = 6;

struct MemoryRows {
  const char* start;
  int64_t rows, row_bytes, stride;
};

// out += a * b, or out = a * b, for blocks that fit in the cache.
struct BlockProduct {
  int64_t rows, columns, depth;
  const char* a;            // At any alignment.
  int64_t a_row, a_column;  // Strides in bytes.
  const void* b;            // As [panel][depth][panel_width], padded.
  void* out;
  int64_t out_row;  // In elements.
  bool accumulate;
  // If not null, one number for each row, which its sums start from.
  const char* row_bias;
  // What the next block is packed from. It is brought into the cache meanwhile.
  MemoryRows upcoming;
};

struct BlockMultiplier {
  int64_t panel_width;  // In elements; a power of two.
  void (*multiply)(const BlockProduct& block);
  // Deals one row of b out to the panels. `packed` is its place in the first.
  void (*spread)(const char* row, int64_t columns, int64_t depth, void* packed);
};

// Integers that stand for (code - zero) * scale, with a zero and a scale for
// each of `count` places. `bits` and `sign` are as in `kernels::Numbers`.
struct CodeRun {
  int64_t count;
  int bits, sign;
  const float *zeros, *scales;
};

struct QuantizationRoutines {
  // Of codes that follow each other from the start of a byte.
  void (*decode)(const CodeRun& run, const char* codes, float* out);
  // Each word holds a column's codes for 32 / bits rows of b, which are dealt
  // out as by `BlockMultiplier::spread`. The arrays are read in whole packets.
  void (*spread)(const CodeRun& run, const uint32_t* words, int64_t depth,
                 float* packed);
  // To the 256 codes from `lowest` on.
  void (*encode)(const CodeRun& run, const float* x, float lowest, char* codes);
  // Adds whole numbers to `sums`, which wrap around.
  void (*accumulate)(const float* x, int64_t n, uint32_t* sums);
};

struct RowStatistics {
  float center, factor;
};

struct VectorRoutines {
  const char* name;
  BlockMultiplier f32, f64, i64;

  // These two return false for an operator that they lack, whatever `n` is. An
  // operand that `repeats` is one number.
  bool (*unary)(const kernels::UnaryFunction& function, const float* x,
                float* out, int64_t n);
  bool (*binary)(kernels::BinaryOp op, const float* a, const float* b,
                 bool b_repeats, float* out, int64_t n);

  // `out` may be `x`.
  void (*softmax)(const float* x, float* out, int64_t n, bool logarithm);
  // `scale` and `bias` may be null.
  RowStatistics (*normalize)(const float* x, const float* scale,
                             const float* bias, float* out, int64_t n,
                             bool centered, float epsilon);
  double (*sum)(const float* x, int64_t n);
  // The largest or the smallest. NaN wins.
  float (*extreme)(const float* x, int64_t n, bool largest);

  QuantizationRoutines quantization;
};

namespace portable {
extern const VectorRoutines kRoutines;
}
namespace avx2 {
extern const VectorRoutines kRoutines;
}
namespace avx512 {
extern const VectorRoutines kRoutines;
}

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_VECTOR_ROUTINES_H_
