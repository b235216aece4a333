#include "ferry/core/eval/eigen_product.h"

// Each build has its own copy of Eigen's templates, or the linker would mix
// them.
#ifdef FERRY_AVX2
#define Eigen EigenForEvalAvx2
#define FERRY_MULTIPLY MultiplyWithAvx2
#else
#define Eigen EigenForEval
#define FERRY_MULTIPLY MultiplyPortably
#endif

#include "Eigen/Core"

namespace ferry::eval {

void FERRY_MULTIPLY(const EigenProduct& product) {
  using Eigen::Dynamic;
  using Eigen::Map;
  using Stride = Eigen::OuterStride<>;
  using ByRows = Eigen::Matrix<float, Dynamic, Dynamic, Eigen::RowMajor>;
  const auto& [rows, depth, columns, a, b, by_columns, b_stride, c, c_stride] =
      product;
  const Map<const ByRows> left(a, rows, depth);
  Map<ByRows, 0, Stride> out(c, rows, columns, Stride(c_stride));
  if (by_columns) {
    out.noalias() = left * Map<const Eigen::MatrixXf, 0, Stride>(
                               b, depth, columns, Stride(b_stride));
  } else {
    out.noalias() = left * Map<const ByRows, 0, Stride>(b, depth, columns,
                                                        Stride(b_stride));
  }
}

}  // namespace ferry::eval
