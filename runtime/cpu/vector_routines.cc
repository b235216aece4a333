// FERRY_ISA names the instruction set. The build renames Eigen's namespace
// after it, so that the copies of each template stay apart.
#include "ferry/runtime/cpu/vector_routines.h"

#include <cmath>

#include "Eigen/Core"
#include "ferry/runtime/cpu/code_loops.h"
#include "ferry/runtime/cpu/multiplier.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace ferry::runtime::FERRY_ISA {
namespace {

using In = Eigen::Map<const Eigen::ArrayXf>;
using Out = Eigen::Map<Eigen::ArrayXf>;

// AVX-512 has twice as many registers.
#ifdef EIGEN_VECTORIZE_AVX512
constexpr int kFloatPackets = 4;
#else
constexpr int kFloatPackets = 2;
#endif

template <typename T, int kPackets>
constexpr BlockMultiplier kMultiplier = {Multiplier<T, kPackets>::kWidth,
                                         Multiplier<T, kPackets>::Multiply,
                                         Multiplier<T, kPackets>::Spread};

template <typename A, typename B>
auto Larger(const A& a, const B& b) {
  return a.template max<Eigen::PropagateNaN>(b);
}
template <typename A, typename B>
auto Smaller(const A& a, const B& b) {
  return a.template min<Eigen::PropagateNaN>(b);
}

bool Unary(const kernels::UnaryFunction& function, const float* in, float* out,
           int64_t n) {
  using enum kernels::UnaryOp;
  using Constants = kernels::UnaryFunction;
  const In x(in, n);
  Out y(out, n);
  switch (function.op) {
    case kAffine:
      y = x * static_cast<float>(function.alpha) +
          static_cast<float>(function.beta);
      break;
    case kErf:
      y = x.erf();
      break;
    case kExp:
      y = x.exp();
      break;
    case kGelu:
      y = 0.5F * x * (x * -float{Constants::kHalfRoot}).erfc();
      break;
    case kGeluTanh:
      y = 0.5F * x *
          (1 + (float{Constants::kGeluSlope} *
                (x + float{Constants::kGeluCubic} * x.cube()))
                   .tanh());
      break;
    case kNeg:
      y = -x;
      break;
    case kRelu:
      y = Larger(x, 0.0F);
      break;
    case kRound:
      y = x.rint();
      break;
    case kSigmoid:
      // inverse() refines an estimate, which on AMD leaves 1 / 1 below 1.
      y = 1 / (1 + (-x).exp());
      break;
    case kTanh:
      y = x.tanh();
      break;
    default:
      return false;
  }
  return true;
}

template <typename Operand>
bool BinaryWith(kernels::BinaryOp op, const In& a, const Operand& b, Out y) {
  using enum kernels::BinaryOp;
  switch (op) {
    case kAdd:
      y = a + b;
      break;
    case kSub:
      y = a - b;
      break;
    case kMul:
      y = a * b;
      break;
    case kDiv:
      y = a / b;
      break;
    case kMax:
      y = Larger(a, b);
      break;
    case kMin:
      y = Smaller(a, b);
      break;
    default:
      return false;
  }
  return true;
}

bool Binary(kernels::BinaryOp op, const float* a, const float* b,
            bool b_repeats, float* out, int64_t n) {
  return b_repeats ? BinaryWith(op, In(a, n), *b, Out(out, n))
                   : BinaryWith(op, In(a, n), In(b, n), Out(out, n));
}

// Sums short stretches in float and those in double, which keeps a long sum
// both fast and accurate.
template <typename Expression>
double Total(const Expression& x) {
  constexpr int64_t kStretch = 512;
  double total = 0;
  for (int64_t i = 0; i < x.size(); i += kStretch) {
    total +=
        x.segment(i, x.size() - i < kStretch ? x.size() - i : kStretch).sum();
  }
  return total;
}

double Sum(const float* x, int64_t n) { return Total(In(x, n)); }

float Extreme(const float* x, int64_t n, bool largest) {
  return largest ? In(x, n).maxCoeff<Eigen::PropagateNaN>()
                 : In(x, n).minCoeff<Eigen::PropagateNaN>();
}

void Softmax(const float* in, float* out, int64_t n, bool logarithm) {
  const In x(in, n);
  Out y(out, n);
  y = x - x.maxCoeff();
  if (logarithm) {
    y -= static_cast<float>(std::log(Total(y.exp())));
  } else {
    y = y.exp();
    y /= static_cast<float>(Sum(out, n));
  }
}

RowStatistics Normalize(const float* in, const float* scale, const float* bias,
                        float* out, int64_t n, bool centered, float epsilon) {
  Out y(out, n);
  const float center = centered ? Sum(in, n) / n : 0;
  y = In(in, n) - center;
  const float factor = 1 / std::sqrt(Total(y.square()) / n + epsilon);
  y *= factor;
  if (scale != nullptr) y *= In(scale, n);
  if (bias != nullptr) y += In(bias, n);
  return {center, factor};
}

using Codes = CodeLoops<Multiplier<float, kFloatPackets>::kWidth>;

}  // namespace

constinit const VectorRoutines kRoutines = {
    FERRY_ISA_NAME,
    kMultiplier<float, kFloatPackets>,
    kMultiplier<double, 2>,
    kMultiplier<uint64_t, 1>,
    Unary,
    Binary,
    Softmax,
    Normalize,
    Sum,
    Extreme,
    {Codes::Decode, Codes::Spread, Codes::Encode, Codes::Accumulate}};

}  // namespace ferry::runtime::FERRY_ISA
