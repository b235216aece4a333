#include "ferry/backends/onnx/targets/fourier_by_products.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "ferry/backends/onnx/formula.h"

namespace ferry::onnx_backend {
namespace {

// The matrix of a length n has up to 4 * n * n elements. A longer transform is
// split into two shorter ones, if its length is not a prime.
constexpr int64_t kLongestUnsplit = 512, kLongestPrime = 2048;
// The factors between the two take 4 * n elements.
constexpr int64_t kLongestTransform = 1 << 22;

// Transforms [rows, n, parts] into [rows, n, 2]. `parts` is 1 for a real
// signal, and 2 for a complex one.
class Fourier {
 public:
  Fourier(Emitter& e, DType dtype, bool inverse)
      : e_(e), dtype_(dtype), sign_(inverse ? 1 : -1) {}

  // Gives only the first `kept` frequencies. Null if `n` has too large a prime
  // factor.
  Value* Transform(Value* x, int64_t n, int64_t kept) const {
    int64_t factor = static_cast<int64_t>(std::sqrt(n));
    while (n % factor != 0) --factor;
    if (n <= kLongestUnsplit || factor == 1)
      return n <= kLongestPrime ? ByMatrix(x, n, kept) : nullptr;
    Value* all = InTwoSteps(x, factor, n / factor);
    return all == nullptr || kept == n ? all
                                       : e_.Slice(all, 1, 0, kept, 1, kept);
  }

 private:
  // The cosine and sine of `turns` / `n` of a circle.
  std::pair<double, double> Root(int64_t turns, int64_t n) const {
    turns %= n;
    // Exact where it can be, so that a real spectrum has no imaginary noise.
    if (4 * turns % n == 0) {
      constexpr double kCosines[] = {1, 0, -1, 0};
      const int64_t quarter = 4 * turns / n;
      return {kCosines[quarter], sign_ * kCosines[(quarter + 3) % 4]};
    }
    const double angle = 2 * std::numbers::pi * static_cast<double>(turns) /
                         static_cast<double>(n);
    return {std::cos(angle), sign_ * std::sin(angle)};
  }

  Formula Table(const Dims& shape, const std::vector<double>& values) const {
    return {e_, e_.Constant(HostTensor::FromDoubles(dtype_, shape, values))};
  }

  Value* ByMatrix(Value* x, int64_t n, int64_t kept) const {
    const int64_t parts = x->shape()[2] == 1 ? 1 : 2;
    std::vector<double> matrix;
    matrix.reserve(n * parts * kept * 2);
    for (int64_t row = 0; row < n * parts; ++row) {
      for (int64_t k = 0; k < kept; ++k) {
        const auto [cos, sin] = Root(row / parts * k, n);
        matrix.push_back(row % parts == 0 ? cos : -sin);
        matrix.push_back(row % parts == 0 ? sin : cos);
      }
    }
    const Expr rows = x->shape()[0];
    return e_.Reshape(e_.Op(kMatMul,
                            {e_.Reshape(x, {rows, n * parts}),
                             Table({n * parts, 2 * kept}, matrix).value()},
                            {dtype_, {rows, 2 * kept}}),
                      {rows, kept, 2});
  }

  // Takes [rows, a, b, parts], and gives [rows, b, a, 2], transformed along a.
  Value* AlongFirst(Value* x, int64_t a, int64_t b) const {
    const Expr rows = x->shape()[0];
    Value* y = Transform(
        e_.Reshape(e_.SwapAxes(x, 1, 2), {rows * b, a, x->shape()[3]}), a, a);
    return y != nullptr ? e_.Reshape(y, {rows, b, a, 2}) : nullptr;
  }

  // One step of Cooley and Tukey, for the length a * b.
  Value* InTwoSteps(Value* x, int64_t a, int64_t b) const {
    const Expr rows = x->shape()[0];
    Value* y = AlongFirst(e_.Reshape(x, {rows, a, b, x->shape()[2]}), a, b);
    if (y == nullptr) return nullptr;
    std::vector<double> cosines, sines;
    for (int64_t i = 0; i < b * a; ++i) {
      const auto [cos, sin] = Root(i / a * (i % a), a * b);
      cosines.push_back(cos);
      sines.insert(sines.end(), {-sin, sin});
    }
    const Formula swapped(
        e_, e_.Like(kGather, {y, e_.Ints({1, 0})}, {{"axis", 3}}));
    const Formula turned = Formula(e_, y) * Table({b, a, 1}, cosines) +
                           swapped * Table({b, a, 2}, sines);
    y = AlongFirst(turned.value(), b, a);
    return y != nullptr ? e_.Reshape(e_.SwapAxes(y, 1, 2), {rows, a * b, 2})
                        : nullptr;
  }

  Emitter& e_;
  DType dtype_;
  double sign_;
};

// Transforms the last axis but one of `x`, and gives the shape `result`.
Value* Spectrum(const Formula& x, const Shape& result, bool inverse) {
  Emitter& e = x.emitter();
  const Shape shape = x.value()->shape();
  const int64_t axis = std::ssize(shape) - 2;
  const int64_t n = e.sizes().Simplify(shape[axis]).AsInt().value_or(0),
                kept = e.sizes().Simplify(result[axis]).AsInt().value_or(0);
  if (kept < 1 || kept > n || n > kLongestTransform) return nullptr;
  Value* rows = e.Reshape(x.value(),
                          {Product(SubShape(shape, 0, axis)), n, shape.back()});
  Value* y = Fourier(e, rows->dtype(), inverse).Transform(rows, n, kept);
  if (y == nullptr) return nullptr;
  if (inverse) y = (Formula(e, y) / static_cast<double>(n)).value();
  return e.Reshape(y, result);
}

}  // namespace

Value* DftByProducts(Emitter& e, const Match& m) {
  const int rank = m["x"]->rank();
  const Expr& parts = m["x"]->shape().back();
  int64_t axis = m["axis"] != nullptr
                     ? m["axis"]->constant()->ToInts()[0]
                     : m.attr("axis").AsInt().value_or(e.opset() < 20 ? 1 : -2);
  if (axis < 0) axis += rank;
  if (axis < 0 || axis > rank - 2 || !parts.is_constant() ||
      m.type().shape.back() != 2 ||
      (m["length"] != nullptr &&
       m["x"]->shape()[axis] != m["length"]->constant()->ToInts()[0])) {
    return nullptr;
  }
  Shape result = m.type().shape;
  std::swap(result[axis], result[rank - 2]);
  Value* y = Spectrum(Formula(e, e.SwapAxes(m["x"], axis, rank - 2)).Widened(),
                      result, m.attr("inverse").AsInt() == 1);
  return y != nullptr ? e.Cast(e.SwapAxes(y, axis, rank - 2), m.type().dtype)
                      : nullptr;
}

Value* StftByProducts(Emitter& e, const Match& m) {
  const Node& stft = m.root();
  Value *x = stft.input(), *window = stft.input(2), *length = stft.input(3);
  const Shape& result = m.type().shape;
  if (x->rank() != 3 || result.size() != 4 || !x->shape()[2].is_constant() ||
      (window == nullptr && (length == nullptr || !Filling(length)))) {
    return nullptr;
  }
  const Expr size = window != nullptr ? Product(window->shape())
                                      : length->constant()->ToInts()[0];
  const Formula starts =
      Formula(e, e.Reshape(e.Range(result[1]), {result[1], 1})) *
      Formula(e, e.Reshape(stft.input(1), {})).To(DType::kI64);
  Formula frames =
      Formula(e,
              e.Op(kGather, {x, (starts + Formula(e, e.Range(size))).value()},
                   {x->dtype(), {result[0], result[1], size, x->shape()[2]}},
                   {{"axis", 1}}))
          .Widened();
  if (window != nullptr)
    frames = frames * Formula(e, e.Reshape(window, {size, 1})).Widened();
  Value* y = Spectrum(frames, result, /*inverse=*/false);
  return y != nullptr ? e.Cast(y, m.type().dtype) : nullptr;
}

}  // namespace ferry::onnx_backend
