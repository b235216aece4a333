#ifndef FERRY_CORE_OPS_ATEN_SPECTRUM_H_
#define FERRY_CORE_OPS_ATEN_SPECTRUM_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// Of f64 or c128 matrices, from the largest to the smallest.
Val SingularValues(const Val& a);
// The largest along the last axis, or 0 if that is empty.
Val Peak(const Val& magnitudes);

// Which results of an operator are singular vectors or eigenvectors. Their
// signs are arbitrary, and Ferry's are not PyTorch's.
struct VectorResults {
  size_t values = 0;
  size_t left = 0;
  std::optional<size_t> right;
  bool right_is_adjoint = false;  // The vectors are its rows, conjugated.
};
// Nothing for any other operator.
std::optional<VectorResults> VectorResultsOf(std::string_view op);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_SPECTRUM_H_
