#ifndef FERRY_RUNTIME_KERNELS_UNARY_H_
#define FERRY_RUNTIME_KERNELS_UNARY_H_

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

enum class UnaryOp : uint8_t {
  // These are exact on integers.
  kAbs,
  kBitwiseNot,
  kNeg,
  kNot,
  kRelu,
  kSign,
  // These compute in floating point.
  kAcos,
  kAcosh,
  kAffine,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCeil,
  kCelu,
  kCos,
  kCosh,
  kElu,
  kErf,
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSigmoid,
  kHardSwish,
  kIsInf,
  kIsNaN,
  kLeakyRelu,
  kLog,
  kReciprocal,
  kRound,
  kScaledTanh,
  kSelu,
  kShrink,
  kSigmoid,
  kSin,
  kSinh,
  kSoftplus,
  kSoftsign,
  kSqrt,
  kTan,
  kTanh,
  kThresholdedRelu,
};

struct UnaryFunction {
  FERRY_HD int64_t OnInteger(int64_t x, bool is_unsigned) const {
    const auto negated = static_cast<int64_t>(-static_cast<uint64_t>(x));
    const bool negative = x < 0 && !is_unsigned;
    switch (op) {
      case UnaryOp::kAbs:
        return negative ? negated : x;
      case UnaryOp::kBitwiseNot:
        return ~x;
      case UnaryOp::kNeg:
        return negated;
      case UnaryOp::kNot:
        return x == 0 ? 1 : 0;
      case UnaryOp::kRelu:
        return negative ? 0 : x;
      default:
        return negative ? -1 : x != 0;
    }
  }

  // Comparisons are written so that NaN passes through.
  template <typename T>
  FERRY_HD T OnReal(T x) const {
    using enum UnaryOp;
    const T a = alpha, b = beta;
    const auto unit = [](T v) -> T { return v < 0 ? 0 : v > 1 ? 1 : v; };
    switch (op) {
      case kAbs:
        return std::fabs(x);
      case kAcos:
        return std::acos(x);
      case kAcosh:
        return std::acosh(x);
      case kAffine:
        return a * x + b;
      case kAsin:
        return std::asin(x);
      case kAsinh:
        return std::asinh(x);
      case kAtan:
        return std::atan(x);
      case kAtanh:
        return std::atanh(x);
      case kCeil:
        return std::ceil(x);
      case kCelu:
        return x < 0 ? a * std::expm1(x / a) : x;
      case kCos:
        return std::cos(x);
      case kCosh:
        return std::cosh(x);
      case kElu:
        return x < 0 ? a * std::expm1(x) : x;
      case kErf:
        return std::erf(x);
      case kExp:
        return std::exp(x);
      case kFloor:
        return std::floor(x);
      case kGelu:
        // 1 + erf would cancel for negative x, and leave only its rounding.
        return x / 2 * std::erfc(-x * T{kHalfRoot});
      case kGeluTanh:
        return x / 2 *
               (1 + std::tanh(T{kGeluSlope} * (x + T{kGeluCubic} * x * x * x)));
      case kHardSigmoid:
        return unit(a * x + b);
      case kHardSwish:
        return x * unit(x / 6 + T{0.5});
      case kIsInf:
        return std::isinf(x) ? (x > 0 ? a : b) : 0;
      case kIsNaN:
        return std::isnan(x) ? 1 : 0;
      case kLeakyRelu:
        return x < 0 ? a * x : x;
      case kLog:
        return std::log(x);
      case kNeg:
        return -x;
      case kReciprocal:
        return 1 / x;
      case kRelu:
        return x < 0 ? 0 : x;
      case kRound:
        return std::nearbyint(x);
      case kScaledTanh:
        return a * std::tanh(b * x);
      case kSelu:
        return b * (x < 0 ? a * std::expm1(x) : x);
      case kShrink:
        return x < -a ? x + b : x > a ? x - b : 0;
      case kSigmoid:
        return 1 / (1 + std::exp(-x));
      case kSign:
        return x > 0 ? 1 : x < 0 ? -1 : x;
      case kSin:
        return std::sin(x);
      case kSinh:
        return std::sinh(x);
      case kSoftplus:
        return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
      case kSoftsign:
        return x / (1 + std::fabs(x));
      case kSqrt:
        return std::sqrt(x);
      case kTan:
        return std::tan(x);
      case kTanh:
        return std::tanh(x);
      case kThresholdedRelu:
        return x > a ? x : 0;
      default:
        return x;
    }
  }

  static constexpr double kHalfRoot = std::numbers::sqrt2 / 2;
  static constexpr double kGeluSlope =
      std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kGeluCubic = 0.044715;

  UnaryOp op;
  double alpha = 0;
  double beta = 0;
};

struct Unary {
  FERRY_HD void operator()(int64_t i) const {
    if (in.number >= Number::kSigned && function.op <= UnaryOp::kSign) {
      return out.Store(i, function.OnInteger(in.Load<int64_t>(i),
                                             in.number == Number::kUnsigned));
    }
    WithReal(in.number, [&](auto zero) {
      out.Store(i, function.OnReal(in.Load<decltype(zero)>(i)));
    });
  }

  int64_t count;
  UnaryFunction function;
  View in, out;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_UNARY_H_
