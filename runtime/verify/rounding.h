#ifndef FERRY_RUNTIME_VERIFY_ROUNDING_H_
#define FERRY_RUNTIME_VERIFY_ROUNDING_H_

#include <cstdint>

#include "ferry/core/eval/apply.h"
#include "ferry/core/tensor/dtype.h"

namespace ferry::verify {

// The largest relative error of rounding to a float type.
double UnitRoundoff(DType dtype);
// Whether both types are known, and `a` is the less precise.
bool IsCoarser(DType a, DType b);
// The step between the smallest numbers of a float type that can be relied on.
double Underflow(DType dtype);

// Makes the evaluator round as another correct implementation might: each
// inexact result is off by some units in the last place, sums are those of
// operands that are off by as much, and a scatter takes its updates in another
// order. What is computed exactly stays exact, and equal values stay equal.
//
// `precision`, unless it is kUnknown, is a less precise type that products are
// computed in.
eval::KernelHook DisturbedRounding(uint64_t seed, DType precision);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_ROUNDING_H_
