#ifndef FERRY_RUNTIME_VERIFY_COMPARE_H_
#define FERRY_RUNTIME_VERIFY_COMPARE_H_

#include <cstdint>
#include <span>
#include <string>

#include "ferry/core/eval/evaluate.h"
#include "ferry/core/tensor/tensor.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// An element passes if its error is at most absolute + relative * |expected|.
struct Tolerance {
  // For values computed from floats no more precise than `coarsest`.
  static Tolerance For(DType coarsest);
  // The same, with the user's `rtol` or `atol` in place of its own.
  static Tolerance For(DType coarsest, const VerifyOptions& options);

  double relative = 0;
  double absolute = 0;
  // Whether a small element counts as being of its typical size: it is a
  // difference of such numbers, and has their rounding error.
  bool by_typical_size = true;
};

struct Comparison {
  bool agrees() const { return excess <= 1; }

  // The largest error over what is allowed. Infinite for another type or shape.
  double excess = 0;
  double max_absolute = 0;
  double max_relative = 0;
  std::string detail;  // Both values at the worst element.
  int64_t failing = 0;
};

// Integers must be equal, and so must infinities and the places of NaN. Of a
// random tensor, only what is not random is compared. `slack`, unless it is
// empty, has a further error that is allowed for each element.
Comparison Compare(const HostTensor& expected, const HostTensor& actual,
                   const Tolerance& tolerance, const eval::Fidelity& fidelity,
                   std::span<const float> slack = {});

// "at [2, 0] ", or nothing for a scalar.
std::string AtElement(const Dims& shape, int64_t flat);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_COMPARE_H_
