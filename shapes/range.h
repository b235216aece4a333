#ifndef FERRY_SHAPES_RANGE_H_
#define FERRY_SHAPES_RANGE_H_

#include <cstdint>
#include <limits>
#include <span>

#include "ferry/shapes/expr.h"

namespace ferry {

// A closed interval of integers. Its arithmetic only ever rounds outwards, so
// a result holds every value that the operands can give.
struct Range {
  // As an end, this or its negation stands for "unbounded".
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

  static constexpr Range AtLeast(int64_t min) { return {min, kInfinity}; }

  bool Contains(int64_t value) const { return min <= value && value <= max; }
  bool is_point() const {
    return min == max && min != kInfinity && min != -kInfinity;
  }
  bool operator==(const Range&) const = default;

  int64_t min = -kInfinity;
  int64_t max = kInfinity;
};

Range operator+(Range a, Range b);
Range operator*(Range a, Range b);

}  // namespace ferry

#endif  // FERRY_SHAPES_RANGE_H_
