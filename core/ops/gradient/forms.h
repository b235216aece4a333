#ifndef FERRY_CORE_OPS_GRADIENT_FORMS_H_
#define FERRY_CORE_OPS_GRADIENT_FORMS_H_

// A decomposition has PyTorch's values, but not always its gradients: they may
// differ at a kink, or be NaN where a branch that is not taken overflows. Such
// an operator has a second form, which is only ever differentiated.

#include <string_view>

#include "ferry/core/ops/call.h"

namespace ferry::ops::gradient {

// The form of the operator whose row has this first name, without `aten::`.
// None if its decomposition serves.
Arg DifferentiableForm(std::string_view name, const Call& call);

// Whether either is known to give PyTorch's gradients.
bool IsDifferentiable(std::string_view name);

// A vector norm whose gradient at zero is zero.
Val DifferentiableNorm(const Val& x, double p, const Dims& axes, bool keep);
// The distances whose gradients `cdist` and `pdist` give.
Val DifferentiableDistance(const Val& difference, double p);

}  // namespace ferry::ops::gradient

#endif  // FERRY_CORE_OPS_GRADIENT_FORMS_H_
