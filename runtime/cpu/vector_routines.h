// The inner loops that are written with Eigen and compiled once for each
// instruction set. They take plain pointers and call no inline function of the
// project, because the linker could keep an AVX copy for everyone.
#ifndef FERRY_RUNTIME_CPU_VECTOR_ROUTINES_H_
#define FERRY_RUNTIME_CPU_VECTOR_ROUTINES_H_

#include <cstdint>

#include "ferry/runtime/cpu/product_routines.h"
#include "ferry/runtime/kernels/binary.h"
#include "ferry/runtime/kernels/unary.h"

namespace ferry::runtime {

struct RowStatistics {
  float center, factor;
};

struct VectorRoutines {
  const char* name;
  const ProductRoutines& products;

  // These two return false for an operator that they lack, whatever `n` is. An
  // operand that `repeats` is one number. `out` may be an operand.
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
