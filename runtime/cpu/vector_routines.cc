// FERRY_ISA names the instruction set. The build renames Eigen's namespace
// after it, so that the two copies of each template stay apart.
#include "ferry/runtime/cpu/vector_routines.h"

#include <cstring>
#include <utility>

#include "Eigen/Core"
#include "unsupported/Eigen/SpecialFunctions"

namespace ferry::runtime::FERRY_ISA {
namespace {

namespace simd = Eigen::internal;
using In = Eigen::Map<const Eigen::ArrayXf>;
using Out = Eigen::Map<Eigen::ArrayXf>;

// Eigen's own product cannot take an operand that is packed straight from an
// image, nor one that is mapped at an odd address, so this is its innermost
// loop alone: six rows by two packets, which fill sixteen registers.
template <typename T>
struct Multiplier {
  using Packet =
      typename simd::find_best_packet<T, kMaxPanelBytes / 2 / sizeof(T)>::type;
  static constexpr int kLanes = simd::unpacket_traits<Packet>::size;
  static constexpr int kWidth = 2 * kLanes;

  template <int kRows>
  static void Panel(const BlockProduct& block, const char* a, const T* b,
                    T* out, int64_t columns) {
    Packet left[kRows], right[kRows];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) left[r] = right[r] = simd::pset1<Packet>(0);
    const int64_t a_row = block.a_row, a_column = block.a_column;
#pragma GCC unroll 2
    for (const T* const end = b + block.depth * kWidth; b != end;
         b += kWidth, a += a_column) {
      const Packet low = simd::ploadu<Packet>(b),
                   high = simd::ploadu<Packet>(b + kLanes);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        T element;
        std::memcpy(&element, a + r * a_row, sizeof element);
        const Packet factor = simd::pset1<Packet>(element);
        left[r] = simd::pmadd(factor, low, left[r]);
        right[r] = simd::pmadd(factor, high, right[r]);
      }
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r)
      Finish(left[r], right[r], out + r * block.out_row, columns,
             block.accumulate);
  }

  [[gnu::always_inline]] static void Finish(Packet low, Packet high, T* out,
                                            int64_t columns, bool accumulate) {
    if (columns >= kWidth) {
      simd::pstoreu(
          out, accumulate ? simd::padd(low, simd::ploadu<Packet>(out)) : low);
      simd::pstoreu(out + kLanes,
                    accumulate
                        ? simd::padd(high, simd::ploadu<Packet>(out + kLanes))
                        : high);
      return;
    }
    T sums[kWidth];
    simd::pstoreu(sums, low);
    simd::pstoreu(sums + kLanes, high);
    for (int64_t i = 0; i < columns; ++i)
      out[i] = accumulate ? out[i] + sums[i] : sums[i];
  }

  // Takes kRows at a time from `row` on, and leaves the rest to smaller strips.
  template <int kRows>
  static void Strips(const BlockProduct& block, int64_t row) {
    for (; row + kRows <= block.rows; row += kRows) {
      for (int64_t column = 0; column < block.columns; column += kWidth) {
        Panel<kRows>(block, block.a + row * block.a_row,
                     static_cast<const T*>(block.b) + column * block.depth,
                     static_cast<T*>(block.out) + row * block.out_row + column,
                     block.columns - column);
      }
    }
    if constexpr (kRows > 1) Strips<kRows == 2 ? 1 : kRows - 2>(block, row);
  }

  static constexpr BlockMultiplier kEntry = {
      kWidth, [](const BlockProduct& block) { Strips<6>(block, 0); }};
};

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
      y = 0.5F * x * (1 + (x * float{Constants::kHalfRoot}).erf());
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
    case kSigmoid:
      y = (1 + (-x).exp()).inverse();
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

}  // namespace

constinit const VectorRoutines kRoutines = {FERRY_ISA_NAME,
                                            Multiplier<float>::kEntry,
                                            Multiplier<double>::kEntry,
                                            Multiplier<uint64_t>::kEntry,
                                            Unary,
                                            Binary,
                                            Softmax,
                                            Normalize,
                                            Sum};

}  // namespace ferry::runtime::FERRY_ISA
