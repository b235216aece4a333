#ifndef FERRY_CORE_EVAL_FLOAT_ROUTINES_H_
#define FERRY_CORE_EVAL_FLOAT_ROUTINES_H_

// The evaluator's vectorized loops, and the one place where it uses Eigen.
// float_routines.cc is compiled twice, so this header must not bring in code
// that the two would share.

#include <cstdint>

namespace ferry::eval {

// c = a times b, where a and c are row-major and b is either way.
struct FloatProduct {
  int64_t rows, depth, columns;
  const float* a;
  const float* b;
  bool b_by_columns;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
};

// Equal elements give equal results, wherever they stand.
struct FloatRoutines {
  void (*multiply)(const FloatProduct& product);
  void (*widen)(const float* x, double* wide, int64_t count);
  void (*narrow)(const double* x, float* narrow, int64_t count);
  void (*add)(float* x, const float* y, int64_t count);
  void (*relu)(double* x, int64_t count);
  void (*gelu)(double* x, int64_t count);
  void (*softmax)(double* x, int64_t count);  // Of at least one.
  // The softmax of `x * scale + mask`, where `mask` may be null. It rounds to
  // the scores' own type, which matters: a large mask swallows a score.
  void (*weigh_floats)(float* x, const float* mask, double scale,
                       int64_t count);
  void (*weigh_doubles)(double* x, const double* mask, double scale,
                        int64_t count);
};

extern const FloatRoutines kPortableFloatRoutines;
extern const FloatRoutines kAvx2FloatRoutines;

// The fastest that this processor can run.
const FloatRoutines& Floats();

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_FLOAT_ROUTINES_H_
