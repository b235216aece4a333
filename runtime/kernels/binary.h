#ifndef FERRY_RUNTIME_KERNELS_BINARY_H_
#define FERRY_RUNTIME_KERNELS_BINARY_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

enum class BinaryOp : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kFmod,  // The remainder has the sign of the dividend.
  kMod,   // The remainder has the sign of the divisor.
  kPow,
  kMax,
  kMin,
  kPRelu,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  // These give bool.
  kEqual,
  kGreater,
  kGreaterOrEqual,
  kLess,
  kLessOrEqual,
};

FERRY_HD constexpr bool Divides(BinaryOp op) {
  return op == BinaryOp::kDiv || op == BinaryOp::kFmod || op == BinaryOp::kMod;
}

template <typename T>
FERRY_HD bool IsNaN(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

template <typename T>
FERRY_HD bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// The operators that reductions use. Integers wrap, and NaN wins.
template <typename T>
FERRY_HD T Combine(BinaryOp op, T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (op) {
    case BinaryOp::kAdd:
      return static_cast<Wide>(a) + static_cast<Wide>(b);
    case BinaryOp::kMul:
      return static_cast<Wide>(a) * static_cast<Wide>(b);
    case BinaryOp::kMax:
      return a > b || IsNaN(a) ? a : b;
    default:
      return a < b || IsNaN(a) ? a : b;
  }
}

template <typename T>
FERRY_HD T IntegerPower(T base, T exponent) {
  if (IsNegative(exponent)) {
    if (base != 1 && base != static_cast<T>(-1)) return 0;
    exponent &= 1;
  }
  uint64_t result = 1;
  for (uint64_t square = base; exponent != 0;
       exponent >>= 1, square *= square) {
    if ((exponent & 1) != 0) result *= square;
  }
  return result;
}

// A divisor is not zero here.
template <typename T>
FERRY_HD T Arithmetic(BinaryOp op, T a, T b)
  requires std::is_integral_v<T>
{
  const uint64_t bits = a, count = b;
  // The lowest integer divided by -1 would trap.
  const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
  switch (op) {
    case BinaryOp::kSub:
      return bits - count;
    case BinaryOp::kDiv:
      return by_minus_one ? -bits : a / b;
    case BinaryOp::kFmod:
      return by_minus_one ? 0 : a % b;
    case BinaryOp::kPow:
      return IntegerPower(a, b);
    case BinaryOp::kAnd:
      return a & b;
    case BinaryOp::kOr:
      return a | b;
    case BinaryOp::kXor:
      return a ^ b;
    case BinaryOp::kShiftLeft:
      return count < 64 ? bits << count : 0;
    default:
      return count < 64 ? bits >> count : 0;
  }
}

template <typename T>
FERRY_HD T Arithmetic(BinaryOp op, T a, T b)
  requires std::is_floating_point_v<T>
{
  switch (op) {
    case BinaryOp::kSub:
      return a - b;
    case BinaryOp::kDiv:
      return a / b;
    case BinaryOp::kFmod:
      return std::fmod(a, b);
    default:
      return std::pow(a, b);
  }
}

template <typename T>
FERRY_HD T Apply(BinaryOp op, T a, T b) {
  using enum BinaryOp;
  switch (op) {
    case kAdd:
    case kMul:
    case kMax:
    case kMin:
      return Combine(op, a, b);
    case kPRelu:
      return IsNegative(a) ? Combine(kMul, a, b) : a;
    case kEqual:
      return a == b;
    case kGreater:
      return a > b;
    case kGreaterOrEqual:
      return a >= b;
    case kLess:
      return a < b;
    case kLessOrEqual:
      return a <= b;
    default:
      break;
  }
  const T result = Arithmetic(op == kMod ? kFmod : op, a, b);
  const bool wraps =
      op == kMod && result != 0 && IsNegative(result) != IsNegative(b);
  return wraps ? result + b : result;
}

// With broadcasting. The operands may differ in type.
struct Binary {
  FERRY_HD void operator()(int64_t i) const {
    const auto at = layout.Offsets(i);
    WithNumber(number, [&](auto zero) {
      using T = decltype(zero);
      const T right = b.Load<T>(at[1]);
      if (std::is_integral_v<T> && Divides(op) && right == 0)
        return zero_divisor.Raise(0);
      out.Store(i, Apply(op, a.Load<T>(at[0]), right));
    });
  }

  int64_t count;
  BinaryOp op;
  Number number;
  Layout<2> layout;
  View a, b, out;
  Fault zero_divisor;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_BINARY_H_
