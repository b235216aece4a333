#include "ferry/core/eval/float_routines.h"

#include <cmath>
#include <cstring>
#include <numbers>

// Each build has its own copy of Eigen's templates, or the linker would mix
// them.
#ifdef FERRY_AVX2
#define Eigen EigenForEvalAvx2
#define FERRY_ROUTINES kAvx2FloatRoutines
#else
#define Eigen EigenForEval
#define FERRY_ROUTINES kPortableFloatRoutines
#endif

#include "Eigen/Core"
#include "unsupported/Eigen/SpecialFunctions"

namespace ferry::eval {
namespace {

using Eigen::Map;

void MultiplyByEigen(const FloatProduct& product) {
  using Eigen::Dynamic;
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

void WidenFloats(const float* x, double* wide, int64_t count) {
  Map<Eigen::ArrayXd>(wide, count) =
      Map<const Eigen::ArrayXf>(x, count).cast<double>();
}

void NarrowDoubles(const double* x, float* narrow, int64_t count) {
  Map<Eigen::ArrayXf>(narrow, count) =
      Map<const Eigen::ArrayXd>(x, count).cast<float>();
}

void AddFloats(float* x, const float* y, int64_t count) {
  Map<Eigen::ArrayXf>(x, count) += Map<const Eigen::ArrayXf>(y, count);
}

template <typename T>
using Group = Eigen::Array<T, 64 / sizeof(T), 1>;

// Eigen would leave the ends of an array to functions that round differently.
// The last group is filled up with `filler`.
template <typename T, typename Function>
[[gnu::flatten]] void ChangeGroups(T* x, int64_t count, T filler,
                                   Function change) {
  constexpr int64_t kSize = Group<T>::SizeAtCompileTime;
  for (; count > 0; x += kSize, count -= kSize) {
    Group<T> rest;
    if (count < kSize)
      std::memcpy(rest.setConstant(filler).data(), x, count * sizeof(T));
    change(Map<Group<T>>(count < kSize ? rest.data() : x));
    if (count < kSize) std::memcpy(x, rest.data(), count * sizeof(T));
  }
}

void Rectify(double* values, int64_t count) {
  ChangeGroups(values, count, 0.0, [](auto x) { x = (x <= 0).select(0, x); });
}

void ApplyGelu(double* values, int64_t count) {
  ChangeGroups(values, count, 0.0, [](auto x) {
    x = x * (x * (-std::numbers::sqrt2 / 2)).erfc() * 0.5;
  });
}

template <typename T>
void ApplySoftmax(T* values, int64_t count) {
  // Subtracting the peak keeps exp() finite. A NaN spreads through the sum.
  Map<Eigen::ArrayX<T>> all(values, count);
  const T peak = all.maxCoeff();
  Eigen::Array<double, Group<T>::SizeAtCompileTime, 1> sums;
  sums.setZero();
  ChangeGroups<T>(values, count, -INFINITY, [&](auto x) {
    x = (x - peak).exp();
    sums += x.template cast<double>();
  });
  all /= static_cast<T>(sums.sum());
}

template <typename T>
void WeighScores(T* scores, const T* mask, double scale, int64_t count) {
  Map<Eigen::ArrayX<T>> all(scores, count);
  all *= static_cast<T>(scale);
  if (mask != nullptr) all += Map<const Eigen::ArrayX<T>>(mask, count);
  ApplySoftmax(scores, count);
}

}  // namespace

constinit const FloatRoutines FERRY_ROUTINES = {MultiplyByEigen,
                                                WidenFloats,
                                                NarrowDoubles,
                                                AddFloats,
                                                Rectify,
                                                ApplyGelu,
                                                ApplySoftmax<double>,
                                                WeighScores<float>,
                                                WeighScores<double>};

}  // namespace ferry::eval
