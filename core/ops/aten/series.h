#ifndef FERRY_CORE_OPS_ATEN_SERIES_H_
#define FERRY_CORE_OPS_ATEN_SERIES_H_

#include <functional>

#include "ferry/core/ops/op_def.h"

namespace ferry::ops {

// Tools for the special functions, which are all computed in f64.

// The sum of coefficient(k) * x^k for k below `terms`.
inline Val Series(const Val& x, int terms,
                  const std::function<double(int)>& coefficient) {
  Val sum = x * coefficient(terms - 1);
  for (int k = terms - 2; k > 0; --k) sum = (sum + coefficient(k)) * x;
  return sum + coefficient(0);
}

template <Val (*kFunction)(const Val&)>
Val InDoubles(const Call& c) {
  return kFunction(c.self().To(DType::kF64)).To(c.self().dtype());
}

template <Val (*kFunction)(const Val&)>
constexpr OpDef SpecialFunction(std::string_view schema,
                                std::string_view samples) {
  return Arithmetic(Promote::kFloat, schema, samples, InDoubles<kFunction>);
}

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_SERIES_H_
