// FERRY_ISA names the instruction set. The build renames Eigen's namespace
// after it, so that the copies of each template stay apart.
#include "ferry/runtime/cpu/vector_routines.h"

#include <cmath>
#include <cstring>

#include "Eigen/Core"
#include "unsupported/Eigen/SpecialFunctions"

namespace ferry::runtime::FERRY_ISA {
namespace {

using In = Eigen::Map<const Eigen::ArrayXf>;
using Out = Eigen::Map<Eigen::ArrayXf>;

template <typename A, typename B>
auto Larger(const A& a, const B& b) {
  return a.template max<Eigen::PropagateNaN>(b);
}
template <typename A, typename B>
auto Smaller(const A& a, const B& b) {
  return a.template min<Eigen::PropagateNaN>(b);
}

// Eigen's scalar functions round differently from its vectorized ones. Whole
// chunks keep an element's result the same wherever a range is cut.
using Chunk = Eigen::Array<float, 16, 1>;

template <typename Function>
[[gnu::flatten]] bool MapChunks(const float* in, float* out, int64_t n,
                                Function function) {
  constexpr int64_t kSize = Chunk::SizeAtCompileTime;
  for (int64_t i = 0; i < n; i += kSize) {
    const bool is_whole = i + kSize <= n;
    Chunk rest;
    if (!is_whole)
      std::memcpy(rest.setZero().data(), in + i, (n - i) * sizeof(float));
    Eigen::Map<Chunk>(is_whole ? out + i : rest.data()) =
        function(Eigen::Map<const Chunk>(is_whole ? in + i : rest.data()));
    if (!is_whole) std::memcpy(out + i, rest.data(), (n - i) * sizeof(float));
  }
  return true;
}

bool Unary(const kernels::UnaryFunction& function, const float* in, float* out,
           int64_t n) {
  using enum kernels::UnaryOp;
  using Constants = kernels::UnaryFunction;
  const auto alpha = static_cast<float>(function.alpha),
             beta = static_cast<float>(function.beta);
  const auto map = [&](auto each) { return MapChunks(in, out, n, each); };
  const auto unit = [](const auto& x) {
    return Smaller(Larger(x, 0.0F), 1.0F);
  };
  switch (function.op) {
    case kAffine:
      return map([&](const auto& x) { return x * alpha + beta; });
    case kErf:
      return map([](const auto& x) { return x.erf(); });
    case kExp:
      return map([](const auto& x) { return x.exp(); });
    case kGelu:
      return map([](const auto& x) {
        return 0.5F * x * (x * -float{Constants::kHalfRoot}).erfc();
      });
    case kGeluTanh:
      return map([](const auto& x) {
        return 0.5F * x *
               (1 + (float{Constants::kGeluSlope} *
                     (x + float{Constants::kGeluCubic} * x.cube()))
                        .tanh());
      });
    case kHardSigmoid:
      return map([&](const auto& x) { return unit(x * alpha + beta); });
    case kHardSwish:
      return map([&](const auto& x) { return x * unit(x / 6 + 0.5F); });
    case kNeg:
      return map([](const auto& x) { return -x; });
    case kRelu:
      return map([](const auto& x) { return Larger(x, 0.0F); });
    case kRound:
      return map([](const auto& x) { return x.rint(); });
    case kSigmoid:
      // inverse() refines an estimate, which on AMD leaves 1 / 1 below 1.
      return map([](const auto& x) { return 1 / (1 + (-x).exp()); });
    case kTanh:
      return map([](const auto& x) { return x.tanh(); });
    default:
      return false;
  }
}

// Eigen would go one by one up to an aligned address, which is much of a short
// row.
template <typename Function>
[[gnu::flatten]] bool ZipChunks(const float* a, const float* b, bool b_repeats,
                                float* out, int64_t n, Function function) {
  const auto zip = [&]<int kSize>(int64_t i) {
    using Part = Eigen::Array<float, kSize, 1>;
    using Operand = Eigen::Map<const Part>;
    if (b_repeats) {
      const Part right = Part::Constant(*b);
      for (; i + kSize <= n; i += kSize)
        Eigen::Map<Part>(out + i) = function(Operand(a + i), right);
    } else {
      for (; i + kSize <= n; i += kSize)
        Eigen::Map<Part>(out + i) = function(Operand(a + i), Operand(b + i));
    }
    return i;
  };
  zip.template operator()<1>(zip.template operator()<16>(0));
  return true;
}

bool Binary(kernels::BinaryOp op, const float* a, const float* b,
            bool b_repeats, float* out, int64_t n) {
  using enum kernels::BinaryOp;
  const auto zip = [&](auto each) {
    return ZipChunks(a, b, b_repeats, out, n, each);
  };
  switch (op) {
    case kAdd:
      return zip([](const auto& x, const auto& y) { return x + y; });
    case kSub:
      return zip([](const auto& x, const auto& y) { return x - y; });
    case kMul:
      return zip([](const auto& x, const auto& y) { return x * y; });
    case kDiv:
      return zip([](const auto& x, const auto& y) { return x / y; });
    case kMax:
      return zip([](const auto& x, const auto& y) { return Larger(x, y); });
    case kMin:
      return zip([](const auto& x, const auto& y) { return Smaller(x, y); });
    case kPow:
      return b_repeats && *b == 2 &&
             zip([](const auto& x, const auto& /*y*/) { return x.square(); });
    default:
      return false;
  }
}

// Sums short stretches in float and those in double, which keeps a long sum
// both fast and accurate. Unlike Eigen's, its order is the same at any address.
template <bool kSquared>
double Total(const float* x, int64_t n) {
  constexpr int64_t kStretch = 512, kSize = Chunk::SizeAtCompileTime;
  const int64_t whole = n - n % kSize;
  double total = 0;
  for (int64_t start = 0; start < whole; start += kStretch) {
    Chunk sums = Chunk::Zero();
    for (int64_t i = start; i < whole && i < start + kStretch; i += kSize) {
      const Eigen::Map<const Chunk> part(x + i);
      if constexpr (kSquared) {
        sums += part.square();
      } else {
        sums += part;
      }
    }
    total += sums.sum();
  }
  for (int64_t i = whole; i < n; ++i) total += kSquared ? x[i] * x[i] : x[i];
  return total;
}

double Sum(const float* x, int64_t n) { return Total<false>(x, n); }

float Extreme(const float* x, int64_t n, bool largest) {
  return largest ? In(x, n).maxCoeff<Eigen::PropagateNaN>()
                 : In(x, n).minCoeff<Eigen::PropagateNaN>();
}

void Softmax(const float* in, float* out, int64_t n, bool logarithm) {
  const float peak = In(in, n).maxCoeff();
  const auto powers = [peak](const auto& x) { return (x - peak).exp(); };
  if (!logarithm) {
    MapChunks(in, out, n, powers);
    const auto total = static_cast<float>(Sum(out, n));
    Binary(kernels::BinaryOp::kDiv, out, &total, true, out, n);
    return;
  }
  constexpr int64_t kPiece = 512;
  double total = 0;
  for (int64_t i = 0; i < n; i += kPiece) {
    float piece[kPiece];
    const int64_t count = n - i < kPiece ? n - i : kPiece;
    MapChunks(in + i, piece, count, powers);
    total += Sum(piece, count);
  }
  Out(out, n) = In(in, n) - peak - static_cast<float>(std::log(total));
}

RowStatistics Normalize(const float* in, const float* scale, const float* bias,
                        float* out, int64_t n, bool centered, float epsilon) {
  Out y(out, n);
  const float center = centered ? Sum(in, n) / n : 0;
  y = In(in, n) - center;
  const float factor = 1 / std::sqrt(Total<true>(out, n) / n + epsilon);
  y *= factor;
  if (scale != nullptr) y *= In(scale, n);
  if (bias != nullptr) y += In(bias, n);
  return {center, factor};
}

}  // namespace

constinit const VectorRoutines kRoutines = {
    FERRY_ISA_NAME, kProductRoutines, Unary, Binary,
    Softmax,        Normalize,        Sum,   Extreme};

}  // namespace ferry::runtime::FERRY_ISA
