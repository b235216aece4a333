#ifndef FERRY_CORE_EVAL_EIGEN_PRODUCT_H_
#define FERRY_CORE_EVAL_EIGEN_PRODUCT_H_

// The one place where the evaluator uses Eigen. eigen_product.cc is compiled
// twice, so this header must not bring in code that the two would share.

#include <cstdint>

namespace ferry::eval {

// c = a times b, where a and c are row-major and b is either way.
struct EigenProduct {
  int64_t rows, depth, columns;
  const float* a;
  const float* b;
  bool b_by_columns;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
};

void MultiplyPortably(const EigenProduct& product);
// Only for a processor with AVX2 and FMA.
void MultiplyWithAvx2(const EigenProduct& product);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_EIGEN_PRODUCT_H_
