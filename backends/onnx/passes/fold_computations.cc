#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "ferry/backends/onnx/dialect.h"
#include "ferry/backends/onnx/passes/folding.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {
namespace {

// Integers are computed as doubles, which is exact up to here.
constexpr double kExactLimit = 0x1p52;

using Function = double (*)(double, double, double);

constexpr std::pair<OpName, Function> kElementwise[] = {
    {kAbs, [](double a, double, double) { return std::fabs(a); }},
    {kAdd, [](double a, double b, double) { return a + b; }},
    {kAnd, [](double a, double b, double) { return a * b; }},
    {kCeil, [](double a, double, double) { return std::ceil(a); }},
    {kClip, [](double a, double low,
               double high) { return std::min(std::max(a, low), high); }},
    {kCos, [](double a, double, double) { return std::cos(a); }},
    {kDiv, [](double a, double b, double) { return a / b; }},
    {kEqual, [](double a, double b, double) { return a == b ? 1.0 : 0.0; }},
    {kExp, [](double a, double, double) { return std::exp(a); }},
    {kFloor, [](double a, double, double) { return std::floor(a); }},
    {kIsNaN,
     [](double a, double, double) { return std::isnan(a) ? 1.0 : 0.0; }},
    {kLess, [](double a, double b, double) { return a < b ? 1.0 : 0.0; }},
    {kLessOrEqual,
     [](double a, double b, double) { return a <= b ? 1.0 : 0.0; }},
    {kLog, [](double a, double, double) { return std::log(a); }},
    {kMax,
     [](double a, double b, double) { return a > b || std::isnan(a) ? a : b; }},
    {kMin,
     [](double a, double b, double) { return a < b || std::isnan(a) ? a : b; }},
    {kMul, [](double a, double b, double) { return a * b; }},
    {kNeg, [](double a, double, double) { return -a; }},
    {kNot, [](double a, double, double) { return 1 - a; }},
    {kOr, [](double a, double b, double) { return a + b; }},
    {kPow, [](double a, double b, double) { return std::pow(a, b); }},
    {kReciprocal, [](double a, double, double) { return 1 / a; }},
    {kRound, [](double a, double, double) { return std::nearbyint(a); }},
    {kSigmoid, [](double a, double, double) { return 1 / (1 + std::exp(-a)); }},
    {kSin, [](double a, double, double) { return std::sin(a); }},
    {kSqrt, [](double a, double, double) { return std::sqrt(a); }},
    {kSub, [](double a, double b, double) { return a - b; }},
    {kTanh, [](double a, double, double) { return std::tanh(a); }},
    {kWhere, [](double flag, double a, double b) { return flag != 0 ? a : b; }},
};

const HostTensor& Operand(const Node& node, size_t i) {
  return *node.input(i)->constant();
}

bool IsExact(DType dtype, const std::vector<double>& values) {
  return IsFloat(dtype) || std::ranges::all_of(values, [](double value) {
           return std::fabs(value) < kExactLimit;
         });
}

std::vector<HostTensor> Result(const Node& node, const Dims& shape,
                               const std::vector<double>& values) {
  if (!IsExact(node.output()->dtype(), values)) return {};
  const DType dtype = node.output()->dtype();
  if (IsFloat(dtype)) return {HostTensor::FromDoubles(dtype, shape, values)};
  // Narrow integers wrap around.
  return {HostTensor::FromDoubles(DType::kI64, shape, values).Cast(dtype)};
}

std::vector<HostTensor> Elementwise(const Node& node, const Dims& shape,
                                    Function function) {
  std::vector<double> operands[3];
  for (size_t i = 0; i < node.args.size(); ++i) {
    operands[i] = Operand(node, i).Expand(shape).ToDoubles();
    if (!IsExact(node.input(i)->dtype(), operands[i])) return {};
  }
  const auto at = [&](size_t i, size_t k) {
    return k < operands[i].size() ? operands[i][k] : 0;
  };
  for (size_t k = 0; k < operands[0].size(); ++k)
    operands[0][k] = function(at(0, k), at(1, k), at(2, k));
  return Result(node, shape, operands[0]);
}

std::vector<HostTensor> Sum(const Node& node, const Dims& shape) {
  const HostTensor& x = Operand(node, 0);
  const Dims summed = ReducedAxes(node);
  Dims order = AxisRange(0, x.rank());
  std::ranges::stable_partition(order, [&](int64_t axis) {
    return std::ranges::count(summed, axis) == 0;
  });
  const std::vector<double> values = x.Permute(order).ToDoubles();
  std::vector<double> sums(CountElements(shape).value_or(0));
  for (size_t i = 0; i < values.size(); ++i)
    sums[i / (values.size() / sums.size())] += values[i];
  return IsExact(x.dtype(), values) ? Result(node, shape, sums)
                                    : std::vector<HostTensor>();
}

// Joins `parts` along `axis`.
HostTensor Join(const std::vector<HostTensor>& parts, int64_t axis, DType dtype,
                const Dims& shape) {
  const HostTensor joined = HostTensor::Uninitialized(dtype, shape);
  const int64_t rows =
      CountElements({shape.begin(), shape.begin() + axis}).value_or(0);
  int64_t column = 0;
  for (const HostTensor& part : parts) {
    if (part.numel() == 0) continue;
    const HostTensor dense = part.Dense();
    const int64_t width = dense.byte_size() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(joined.bytes().mutable_data() +
                      row * (joined.byte_size() / rows) + column,
                  dense.bytes().data() + row * width, width);
    }
    column += width;
  }
  return joined;
}

}  // namespace

std::vector<HostTensor> FoldComputation(const Node& node) {
  const Dims shape = StaticDims(node.output()->shape()).value_or(Dims());
  const DType dtype = node.output()->dtype();
  const int64_t axis = AxisOf(node);
  if (!IsArithmetic(node.input()->dtype()) || !IsArithmetic(dtype)) return {};
  if (node.Is(kClip) && (node.input(1) == nullptr || node.input(2) == nullptr))
    return {};
  for (const auto& [op, function] : kElementwise) {
    if (node.Is(op)) return Elementwise(node, shape, function);
  }
  if (node.Is(kCast)) return {Operand(node, 0).Cast(dtype)};
  if (node.Is(kReshapeOp)) return {Operand(node, 0).Reshape(shape)};
  if (node.Is(kReduceSum)) return Sum(node, shape);
  if (node.Is(kRange)) {
    Dims values = AxisRange(0, shape[0]);
    const int64_t start = Operand(node, 0).ToInts()[0],
                  step = Operand(node, 2).ToInts()[0];
    for (int64_t& value : values) value = start + value * step;
    return {HostTensor::FromInts(dtype, shape, values)};
  }
  std::vector<HostTensor> parts;
  if (node.Is(kConcat)) {
    for (size_t i = 0; i < node.args.size(); ++i)
      parts.push_back(Operand(node, i));
  } else if (node.Is(kGather)) {
    const int64_t size = Operand(node, 0).shape()[axis];
    for (const int64_t index : Operand(node, 1).ToInts()) {
      if (index < -size || index >= size) return {};
      parts.push_back(
          Operand(node, 0).Slice(axis, index < 0 ? index + size : index, 1));
    }
  }
  if (parts.empty()) return {};
  return {Join(parts, axis, dtype, shape)};
}

}  // namespace ferry::onnx_backend
