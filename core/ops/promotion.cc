#include "ferry/core/ops/promotion.h"

#include <algorithm>
#include <cmath>

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/table.h"

namespace ferry::ops {
namespace {

int Category(DType dtype) {
  if (dtype == DType::kUnknown) return -1;
  if (IsComplex(dtype)) return 3;
  return IsFloat(dtype) ? 2 : IsInteger(dtype) ? 1 : 0;
}

bool IsOperand(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::kTensor &&
         parameter.name != "condition" && parameter.name != "mask";
}

// Whether `dtype`, a 16-bit float, might lose more of a number than its last
// digit. PyTorch keeps the number in f32.
bool IsBeyond(const Arg& operand, DType dtype) {
  const Value* value = operand.value();
  if (value != nullptr) return value->rank() == 0 && value->dtype() != dtype;
  const std::optional<double> real = operand.AsDouble();
  if (!real || *real == 0 || !std::isfinite(*real)) return !real;
  const double kept =
      HostTensor::FromDoubles(dtype, {}, {&*real, 1}).ToDoubles()[0];
  return !(std::fabs(kept / *real - 1) < 0x1p-8);
}

}  // namespace

DType PromoteTypes(DType a, DType b) {
  if (a == b) return a;
  if (IsComplex(a) || IsComplex(b))
    return ComplexType(PromoteTypes(PartType(a), PartType(b)));
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (SizeOf(a) > SizeOf(b)) std::swap(a, b);
  if (IsHalf(a) && IsHalf(b)) return DType::kF32;
  if (SizeOf(a) == 1 && SizeOf(b) == 1) {
    return IsInteger(a) ? DType::kI16 : DType::kUnknown;
  }
  // PyTorch does not promote to or from its wider unsigned types.
  const bool wide_unsigned =
      IsUnsigned(b) || (IsUnsigned(a) && a != DType::kU8);
  return wide_unsigned ? DType::kUnknown : b;
}

DType NumberType(const Arg& number) {
  if (number.value() != nullptr) return number.value()->dtype();
  if (number.kind() == Arg::Kind::kBool) return DType::kBool;
  return number.kind() == Arg::Kind::kInt ? DType::kI64 : DType::kF64;
}

DType CommonType(std::span<const Arg> operands) {
  DType by_strength[3] = {};  // Of tensors, 0-d tensors and numbers.
  for (const Arg& operand : operands) {
    const Value* value = operand.value();
    const bool number = value == nullptr || value->type.number;
    DType dtype = NumberType(operand);
    if (number && IsFloat(dtype)) dtype = DType::kF32;
    DType& common = by_strength[number ? 2 : value->rank() == 0 ? 1 : 0];
    common = PromoteTypes(common, dtype);
    if (common == DType::kUnknown) return common;
  }
  const DType common = *std::ranges::max_element(by_strength, {}, Category);
  if (!IsComplex(common)) return common;
  // The strongest float decides the precision.
  return ComplexType(*std::ranges::find_if(
      by_strength, [](DType dtype) { return Category(dtype) >= 2; }));
}

bool CanCastInPlace(DType from, DType to) {
  return Category(from) <= Category(to);
}

DType PromoteOperands(Builder& builder, const Operator& row,
                      std::vector<Arg>& args) {
  const Promote promote = row.def->promote;
  if (promote == Promote::kNone) return DType::kUnknown;
  const std::vector<Parameter>& parameters = row.schema.parameters();
  std::vector<Arg> operands;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!IsOperand(parameters[i])) continue;
    args[i].ForEachLeaf([&](const Arg& leaf) {
      if (!leaf.is_none()) operands.push_back(leaf);
    });
  }
  DType common = CommonType(operands);
  if (!builder.Check(common != DType::kUnknown,
                     "the operands have no common type")) {
    return DType::kUnknown;
  }
  if (promote == Promote::kFloat && Category(common) < 2) common = DType::kF32;
  const bool widen = IsHalf(common) && promote != Promote::kCompare &&
                     (row.def->infer == nullptr ||
                      std::ranges::any_of(operands, [&](const Arg& operand) {
                        return IsBeyond(operand, common);
                      }));
  for (size_t i = 0; i < args.size(); ++i) {
    if (!IsOperand(parameters[i])) continue;
    args[i] = args[i].MapLeaves([&](const Arg& leaf) -> Arg {
      if (leaf.is_none()) return leaf;
      return builder.Tensor(leaf, widen ? DType::kF32 : common);
    });
  }
  return widen ? common : DType::kUnknown;
}

}  // namespace ferry::ops
