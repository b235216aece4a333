// Primitives that compute each element from those at the same position.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ferry/core/eval/float8.h"
#include "ferry/core/eval/float_routines.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/pieces.h"
#include "ferry/core/ir/type.h"

namespace ferry::eval {
namespace {

// Broadcasts the operands, and lays the result out like the first that has its
// shape. PyTorch does so too, and it decides which later reshapes are views.
class Aligned {
 public:
  explicit Aligned(const Invocation& call)
      : call_(call), order_(AxisRange(0, std::ssize(call.shape))) {
    for (const Arg& arg : call.args) {
      if (arg.tensor() == nullptr || arg.tensor()->shape() != call.shape)
        continue;
      order_ = MemoryOrder(*arg.tensor());
      break;
    }
  }

  HostTensor operand(size_t i) const {
    return call_.tensor(i).Expand(call_.shape).Permute(order_);
  }
  // The one element of a 0-d operand stands for all.
  HostTensor Compact(size_t i) const {
    return call_.tensor(i).numel() == 1 ? call_.tensor(i) : operand(i).Dense();
  }
  HostTensor Restore(const HostTensor& result) const {
    return result.Reshape(operand(0).shape())
        .Permute(InversePermutation(order_));
  }

 private:
  const Invocation& call_;
  Dims order_;
};

// For floats; see `ChangePieces`.
Arg MapPieces(const Invocation& call, const Aligned& aligned,
              absl::FunctionRef<void(int64_t, std::span<double>)> change) {
  return aligned.Restore(ChangePieces(call, aligned.operand(0), 1, change));
}

template <typename Number, typename Function>
Arg Map(const Invocation& call, const Function& function) {
  const Aligned aligned(call);
  const auto change = [&](int64_t /*first*/, std::span<Number> values) {
    for (Number& value : values) value = function(value);
  };
  if constexpr (std::is_same_v<Number, double>) {
    return MapPieces(call, aligned, change);
  } else {
    std::vector<Number> x = Elements<Number>(aligned.operand(0));
    change(0, x);
    return aligned.Restore(call.Result(x));
  }
}

template <typename Number, typename Function>
Arg Zip(const Invocation& call, const Function& function) {
  const Aligned aligned(call);
  const HostTensor other = aligned.Compact(1);
  const size_t step = other.numel() == 1 ? 0 : 1;
  const auto change = [&](std::span<Number> a, std::span<const Number> b) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = function(a[i], b[i * step]);
  };
  if constexpr (std::is_same_v<Number, double>) {
    return MapPieces(call, aligned, [&](int64_t first, std::span<double> a) {
      std::vector<double> b(step == 0 ? 1 : a.size());
      ReadPiece(other, first * step, b);
      change(a, b);
    });
  } else {
    std::vector<Number> a = Elements<Number>(aligned.operand(0));
    change(a, Elements<Number>(other));
    return aligned.Restore(call.Result(a));
  }
}

Arg Vectorized(const Invocation& call, void (*routine)(double*, int64_t)) {
  return MapPieces(call, Aligned(call), [&](int64_t, std::span<double> values) {
    routine(values.data(), std::ssize(values));
  });
}

template <double (*kFunction)(double)>
Arg Real(const Invocation& call) {
  return Map<double>(call, kFunction);
}

template <auto kFunction>
Arg Unary(const Invocation& call) {
  return IsFloat(call.tensor().dtype()) ? Map<double>(call, kFunction)
                                        : Map<int64_t>(call, kFunction);
}

template <auto kFunction>
Arg Binary(const Invocation& call) {
  return IsFloat(call.tensor().dtype()) ? Zip<double>(call, kFunction)
                                        : Zip<int64_t>(call, kFunction);
}

template <auto kFunction>
Arg Bits(const Invocation& call) {
  return Zip<int64_t>(call, kFunction);
}

// Two floats have the same sum as if they were added as doubles.
Arg Add(const Invocation& call) {
  const auto is_float = [&](size_t i) {
    return call.tensor(i).dtype() == DType::kF32;
  };
  if (call.dtype != DType::kF32 || call.before_rounding || !is_float(0) ||
      !is_float(1) || call.tensor(1).numel() < 16 || Count(call.shape) == 0)
    return Binary<[](auto a, auto b) { return Plus(a, b); }>(call);
  const Aligned aligned(call);
  // A bias is not repeated for each row.
  HostTensor row = aligned.operand(1);
  for (int axis = 0; axis < row.rank() &&
                     (row.strides()[axis] == 0 || row.shape()[axis] == 1);
       ++axis)
    row = row.Slice(axis, 0, 1);
  const HostTensor sum = aligned.operand(0).Copy();
  AddToEachRow(sum, row);
  return aligned.Restore(sum);
}

// Calls `finish(quotient, remainder, divisor)` on a division towards zero.
template <auto kFinish>
Arg Division(const Invocation& call) {
  return Zip<int64_t>(call, [&](int64_t a, int64_t b) -> int64_t {
    if (b == 0) call.Fail("an integer is divided by zero");
    // The lowest integer over -1 would trap.
    if (b == 0 || b == -1) return kFinish(Times(a, b), 0, b);
    return kFinish(a / b, a % b, b);
  });
}

int64_t Quotient(int64_t quotient, int64_t, int64_t) { return quotient; }
int64_t Remainder(int64_t, int64_t remainder, int64_t) { return remainder; }
int64_t Modulo(int64_t, int64_t remainder, int64_t divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0)
             ? remainder + divisor
             : remainder;
}

int64_t IntegerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (; exponent != 0; exponent /= 2, base = Times(base, base)) {
    if (exponent % 2 != 0) power = Times(power, base);
  }
  return power;
}

Arg Power(const Invocation& call) {
  if (!IsFloat(call.dtype)) {
    return Zip<int64_t>(call, [&](int64_t base, int64_t exponent) {
      // Such a power overflows every integer type.
      call.undefined |= exponent > 63 && (base < -1 || base > 1);
      return IntegerPower(base, exponent);
    });
  }
  return Zip<double>(call, [](double base, double exponent) {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  });
}

double Reciprocal(double x) { return 1 / x; }

double HardSigmoid(double x) { return Smaller(Larger(x + 3, 0.0), 6.0) / 6; }
double HardSwish(double x) { return x * HardSigmoid(x); }
double Softplus(double x) {
  return Larger(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
}
double GeluByTanh(double x) {
  const double inner =
      std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x * Sigmoid(2 * inner);  // (1 + tanh(u)) / 2 is sigmoid(2u).
}

template <typename Number>
Arg Clip(const Invocation& call) {
  const auto bound = [&](std::string_view name) {
    return call.has(name) ? Elements<Number>(call.tensor(name))
                          : std::vector<Number>();
  };
  const std::vector<Number> low = bound("min"), high = bound("max");
  return Map<Number>(call, [&](Number x) {
    if (!low.empty()) x = Larger(x, low[0]);
    return high.empty() ? x : Smaller(x, high[0]);
  });
}

Arg WhereOfIntegers(const Invocation& call) {
  const Aligned aligned(call);
  const std::vector<int64_t> condition = aligned.operand(0).ToInts(),
                             b = aligned.operand(2).ToInts();
  std::vector<int64_t> a = aligned.operand(1).ToInts();
  for (size_t i = 0; i < a.size(); ++i) {
    if (condition[i] == 0) a[i] = b[i];
  }
  return aligned.Restore(call.Result(a));
}

Arg WhereOfFloats(const Invocation& call) {
  const Aligned aligned(call);
  const HostTensor choices[] = {aligned.Compact(2), aligned.Compact(1)};
  return MapPieces(call, aligned, [&](int64_t first, std::span<double> values) {
    const auto read = [&](const HostTensor& x) {
      const bool repeats = x.numel() == 1;
      std::vector<double> piece(repeats ? 1 : values.size());
      ReadPiece(x, repeats ? 0 : first, piece);
      return piece;
    };
    const std::vector<double> pieces[] = {read(choices[0]), read(choices[1])};
    for (size_t i = 0; i < values.size(); ++i) {
      const std::vector<double>& chosen = pieces[values[i] != 0 ? 1 : 0];
      values[i] = chosen[chosen.size() == 1 ? 0 : i];
    }
  });
}

Arg Cast(const Invocation& call) {
  const Aligned aligned(call);
  const HostTensor x = aligned.operand(0);
  if (x.dtype() == call.dtype) return aligned.Restore(x.Copy());
  return aligned.Restore(IsFloat8(x.dtype()) || IsFloat8(call.dtype)
                             ? CastThroughFloat8(x, call.dtype)
                             : x.Cast(call.dtype));
}

constexpr Kernel kElementwiseKernels[] = {
    {"aten::acos", Real<std::acos>},
    {"aten::acosh", Real<std::acosh>},
    {"aten::asin", Real<std::asin>},
    {"aten::asinh", Real<std::asinh>},
    {"aten::atan", Real<std::atan>},
    {"aten::atanh", Real<std::atanh>},
    {"aten::cos", Real<std::cos>},
    {"aten::cosh", Real<std::cosh>},
    {"aten::erf", Real<std::erf>},
    {"aten::exp", Real<std::exp>},
    {"aten::hardsigmoid", Real<HardSigmoid>},
    {"aten::hardswish", Real<HardSwish>},
    {"aten::log", Real<std::log>},
    {"aten::reciprocal", Real<Reciprocal>},
    {"aten::sigmoid", Real<Sigmoid>},
    {"aten::sin", Real<std::sin>},
    {"aten::sinh", Real<std::sinh>},
    {"aten::sqrt", Real<std::sqrt>},
    {"aten::tan", Real<std::tan>},
    {"aten::tanh", Real<std::tanh>},
    {"ferry::ceil", Real<std::ceil>},
    {"ferry::floor", Real<std::floor>},
    {"ferry::round", Real<std::nearbyint>},
    {"ferry::softplus", Real<Softplus>},
    {"ferry::gelu",
     [](const Invocation& c) {
       return c.flag("by_tanh") ? Real<GeluByTanh>(c)
                                : Vectorized(c, Floats().gelu);
     }},
    {"ferry::elu",
     [](const Invocation& c) {
       return Map<double>(c, [alpha = c.real("alpha")](double x) {
         return x > 0 ? x : alpha * std::expm1(x);
       });
     }},
    {"ferry::leaky_relu",
     [](const Invocation& c) {
       return Map<double>(c, [slope = c.real("slope")](double x) {
         return x > 0 ? x : slope * x;
       });
     }},

    {"aten::abs", Unary<[]<typename T>(T x) {
       return std::signbit(x) ? Times(x, T{-1}) : x;
     }>},
    {"aten::neg", Unary<[]<typename T>(T x) { return Times(x, T{-1}); }>},
    {"aten::relu",
     [](const Invocation& c) {
       if (IsFloat(c.dtype)) return Vectorized(c, Floats().relu);
       return Map<int64_t>(c,
                           [](int64_t x) { return std::max<int64_t>(x, 0); });
     }},
    {"aten::sign", Unary<[](auto x) { return (x > 0) - (x < 0); }>},
    {"ferry::isinf", Unary<[](auto x) { return std::isinf(x); }>},
    {"ferry::isnan", Unary<[](auto x) { return std::isnan(x); }>},

    {"aten::eq", Binary<[](auto a, auto b) { return a == b; }>},
    {"aten::le", Binary<[](auto a, auto b) { return a <= b; }>},
    {"aten::lt", Binary<[](auto a, auto b) { return a < b; }>},
    {"aten::maximum", Binary<[](auto a, auto b) { return Larger(a, b); }>},
    {"aten::minimum", Binary<[](auto a, auto b) { return Smaller(a, b); }>},
    {"aten::mul", Binary<[](auto a, auto b) { return Times(a, b); }>},
    {"ferry::add", Add},
    {"ferry::sub",
     Binary<[]<typename T>(T a, T b) { return Plus(a, Times(b, T{-1})); }>},
    {"ferry::prelu",
     Binary<[](auto x, auto slope) { return (x > 0) ? x : slope * x; }>},
    {"ferry::div",
     [](const Invocation& c) { return Zip<double>(c, std::divides()); }},
    {"ferry::modulo", Division<Modulo>},
    {"ferry::quotient", Division<Quotient>},
    {"aten::fmod",
     [](const Invocation& c) {
       if (!IsFloat(c.dtype)) return Division<Remainder>(c);
       return Zip<double>(c,
                          [](double a, double b) { return std::fmod(a, b); });
     }},
    {"aten::pow", Power},

    {"aten::bitwise_and", Bits<std::bit_and<>{}>},
    {"aten::bitwise_or", Bits<std::bit_or<>{}>},
    {"aten::bitwise_xor", Bits<std::bit_xor<>{}>},
    {"aten::bitwise_not",
     [](const Invocation& c) {
       const int64_t all = c.dtype == DType::kBool ? 1 : -1;
       return Map<int64_t>(c, [all](int64_t x) { return x ^ all; });
     }},

    {"aten::where",
     [](const Invocation& c) {
       return IsFloat(c.dtype) ? WhereOfFloats(c) : WhereOfIntegers(c);
     }},
    {"ferry::clip",
     [](const Invocation& c) {
       return IsFloat(c.dtype) ? Clip<double>(c) : Clip<int64_t>(c);
     }},
    {"ferry::cast", Cast},
};

}  // namespace

std::span<const Kernel> ElementwiseKernels() { return kElementwiseKernels; }

}  // namespace ferry::eval
