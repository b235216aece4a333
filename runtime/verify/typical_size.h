#ifndef FERRY_RUNTIME_VERIFY_TYPICAL_SIZE_H_
#define FERRY_RUNTIME_VERIFY_TYPICAL_SIZE_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ferry/core/tensor/tensor.h"

namespace ferry::verify {

// How large the elements that are comparable to each one ordinarily are.
//
// Large values must not widen the tolerance of small ones. So magnitudes with a
// wide gap between them, as scores and a mask's -1e9 have, count apart, and no
// element's typical size exceeds the largest value of its row or column.
class TypicalSizes {
 public:
  // `values` must outlive this.
  TypicalSizes(std::span<const double> values, const Dims& shape);

  double At(int64_t flat) const;
  // That of the smallest group of magnitudes; 0 if it is but one value.
  double least() const { return by_exponent_[0]; }
  // One size for the whole tensor, to state errors by: that of the smallest
  // group that is more than a few stray elements.
  double overall() const { return overall_; }

 private:
  static constexpr int kExponents = 2048;

  struct Axis {
    int64_t stride;
    std::vector<double> peaks;  // For each index.
  };

  void GroupByExponent();

  std::span<const double> values_;
  std::array<double, kExponents> by_exponent_ = {};
  double overall_ = 0, zero_below_ = 0, zero_size_ = 0;
  std::vector<Axis> axes_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_TYPICAL_SIZE_H_
