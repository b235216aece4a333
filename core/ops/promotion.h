#ifndef FERRY_CORE_OPS_PROMOTION_H_
#define FERRY_CORE_OPS_PROMOTION_H_

#include <span>
#include <vector>

#include "ferry/core/ir/arg.h"

// PyTorch's rules for the element type in which operands meet.
namespace ferry::ops {

class Builder;
struct Operator;

// The smallest type that holds both, or kUnknown.
DType PromoteTypes(DType a, DType b);

// The common type of tensors and numbers. A 0-d tensor counts only if it is of
// a higher category (bool, integer, float) than all other tensors, and a number
// only if it is higher still. A float number counts as f32.
DType CommonType(std::span<const Arg> operands);

// The type in which Python holds a number: bool, i64 or f64.
DType NumberType(const Arg& number);

// An in-place operator may not store a result in a lower category.
bool CanCastInPlace(DType from, DType to);

// Converts the bound arguments as the row asks. If that widened 16-bit floats,
// returns the type to round the results to, and otherwise kUnknown.
DType PromoteOperands(Builder& builder, const Operator& row,
                      std::vector<Arg>& args);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_PROMOTION_H_
