#include "ferry/shapes/range.h"

#include <algorithm>
#include <initializer_list>

#include "ferry/shapes/atoms.h"

namespace ferry {
namespace {

using Wide = __int128;
constexpr int64_t kInfinity = Range::kInfinity;

bool IsInfinite(int64_t end) { return end >= kInfinity || end <= -kInfinity; }

// A lower end stays below +infinity, and an upper end above -infinity.
Range Clamped(Wide min, Wide max) {
  return {
      static_cast<int64_t>(std::clamp<Wide>(min, -kInfinity, kInfinity - 1)),
      static_cast<int64_t>(std::clamp<Wide>(max, 1 - kInfinity, kInfinity))};
}

// The hull of a function that is monotone in each argument.
template <typename Function>
Range Corners(Range a, Range b, Function function) {
  const auto [min, max] =
      std::minmax<Wide>({function(a.min, b.min), function(a.min, b.max),
                         function(a.max, b.min), function(a.max, b.max)});
  return Clamped(min, max);
}

Range Quotient(Range a, Range divisor) {
  if (divisor.min < 0) return {};
  // The quotient is undefined at zero, so that divisor needs no cover.
  const Range positive = {std::max<int64_t>(divisor.min, 1),
                          std::max<int64_t>(divisor.max, 1)};
  return Corners(a, positive, [](int64_t x, int64_t y) -> Wide {
    return IsInfinite(x) ? x : x / y - (x % y < 0 ? 1 : 0);
  });
}

Range Remainder(Range a, Range divisor) {
  if (divisor.min < 0) return {};
  if (divisor.is_point() && divisor.min > 0) {
    const Range quotient = Quotient(a, divisor);
    if (quotient.is_point()) {
      return a + quotient * Range{-divisor.min, -divisor.min};
    }
  }
  const int64_t below = IsInfinite(divisor.max) ? kInfinity : divisor.max - 1;
  return {0, std::max<int64_t>(a.min >= 0 ? std::min(a.max, below) : below, 0)};
}

Range Combine(Atom::Kind kind, Range a, Range b) {
  switch (kind) {
    case Atom::Kind::kFloorDiv:
      return Quotient(a, b);
    case Atom::Kind::kMod:
      return Remainder(a, b);
    case Atom::Kind::kMin:
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Atom::Kind::kMax:
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    default:
      return {std::min(a.min, b.min), std::max(a.max, b.max)};
  }
}

}  // namespace

Range operator+(Range a, Range b) {
  const bool open_below = a.min <= -kInfinity || b.min <= -kInfinity;
  const bool open_above = a.max >= kInfinity || b.max >= kInfinity;
  return Clamped(open_below ? -kInfinity : Wide{a.min} + b.min,
                 open_above ? kInfinity : Wide{a.max} + b.max);
}

Range operator*(Range a, Range b) {
  // An infinite end times anything but zero saturates again.
  return Corners(a, b, [](int64_t x, int64_t y) { return Wide{x} * y; });
}

Range RangeOfFunction(Atom::Kind kind, std::span<const Range> args) {
  if (args.empty()) return {};
  Range range = args[0];
  for (const Range& arg : args.subspan(1)) range = Combine(kind, range, arg);
  return range;
}

}  // namespace ferry
