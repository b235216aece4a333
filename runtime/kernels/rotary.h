#ifndef FERRY_RUNTIME_KERNELS_ROTARY_H_
#define FERRY_RUNTIME_KERNELS_ROTARY_H_

#include <cstdint>

#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// Turns pairs among the first elements of each dense row, by the angles that
// two tables have for the row's position.
struct Rotary {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    const auto position =
        positions.Load<int64_t>(position_layout.Offsets(row)[0]);
    if (position < 0 || position >= table_rows)
      return bad_position.Raise(position);
    const int64_t start = row * rows.length;
    WithReal(in.number, [&](auto zero) {
      using T = decltype(zero);
      for (int64_t i = team.lane(); i < pairs; i += team.size()) {
        const int64_t first = start + (interleaved ? 2 * i : i),
                      second = first + (interleaved ? 1 : pairs);
        const T a = in.Load<T>(first), b = in.Load<T>(second),
                cos = cosines.Load<T>(position * pairs + i),
                sin = sines.Load<T>(position * pairs + i);
        out.Store(first, a * cos - b * sin);
        out.Store(second, b * cos + a * sin);
      }
    });
    for (int64_t i = 2 * pairs + team.lane(); i < rows.length; i += team.size())
      out.Copy(start + i, in, start + i);
  }

  Rows rows;
  int64_t pairs, table_rows;
  bool interleaved;
  View in, out, cosines, sines, positions;
  Layout<1> position_layout;  // By row.
  Fault bad_position;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_ROTARY_H_
