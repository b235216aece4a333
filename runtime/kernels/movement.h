// Kernels that move elements of any type.
#ifndef FERRY_RUNTIME_KERNELS_MOVEMENT_H_
#define FERRY_RUNTIME_KERNELS_MOVEMENT_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "ferry/runtime/kernels/binary.h"
#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// Transposes, slices, broadcasts and concatenates.
struct Copy {
  FERRY_HD void operator()(int64_t i) const {
    const auto at = layout.Offsets(i);
    out.Copy(out_start + at[1], in, in_start + at[0]);
  }

  int64_t count;
  Layout<2> layout;  // Of `in` and `out`.
  View in, out;
  int64_t in_start, out_start;
};

struct Select {
  FERRY_HD void operator()(int64_t i) const {
    const auto at = layout.Offsets(i);
    if (condition.Get<uint8_t>(at[0]) != 0) return out.Copy(i, chosen, at[1]);
    out.Copy(i, otherwise, at[2]);
  }

  int64_t count;
  Layout<3> layout;
  View condition, chosen, otherwise, out;
};

// The place in `data` that each element of a gather or scatter stands for.
struct Addressing {
  // Negative if an index is out of range.
  FERRY_HD int64_t Offset(int64_t i) const {
    const auto at = layout.Offsets(i);
    int64_t offset = at[1];
    for (int axis = 0; axis < depth; ++axis) {
      const auto index = indices.Load<int64_t>(at[0] + axis);
      if (index < -sizes[axis] || index >= sizes[axis]) {
        bad_index.Raise(index);
        return -1;
      }
      offset += (index < 0 ? index + sizes[axis] : index) * strides[axis];
    }
    return offset;
  }

  Layout<2> layout;  // Of `indices`, and of `data` along its other axes.
  View indices;
  int depth;  // How many consecutive indices pick one place.
  int64_t sizes[kMaxRank], strides[kMaxRank];
  Fault bad_index;
};

struct Gather {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t offset = addressing.Offset(i);
    if (offset >= 0) out.Copy(i, data, offset);
  }

  int64_t count;
  Addressing addressing;
  View data, out;
};

// Returns what was there. On the host, nothing runs beside a scatter.
template <typename Bits>
FERRY_HD Bits CompareAndSwap(const View& view, int64_t i, Bits expected,
                             Bits desired) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<Bits*>(view.data) + i, expected, desired);
#else
  const Bits found = view.Get<Bits>(i);
  if (found == expected) view.Set(i, desired);
  return found;
#endif
}

struct Scatter {
  static constexpr bool kSerialOnHost = true;

  FERRY_HD void operator()(int64_t i) const {
    const int64_t offset = addressing.Offset(i);
    if (offset < 0) return;
    if (!reduces) return data.Copy(offset, updates, i);
    WithNumber(data.number, [&](auto zero) {
      using T = decltype(zero);
      using Bits =
          std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
      const T update = updates.Load<T>(i);
      Bits found = data.Get<Bits>(offset), expected = 0;
      do {
        expected = found;
        const T combined =
            Combine(reduction, std::bit_cast<T>(expected), update);
        found = CompareAndSwap(data, offset, expected,
                               std::bit_cast<Bits>(combined));
      } while (found != expected);
    });
  }

  int64_t count;
  Addressing addressing;
  View data, updates;  // To be reduced, `data` must be stored as its `number`.
  bool reduces;
  BinaryOp reduction;
};

// Lists the positions of the set flags, given their running total.
struct Compact {
  FERRY_HD void operator()(int64_t i) const {
    if (flags.Get<uint8_t>(i) != 0) out.Set(totals.Get<int64_t>(i) - 1, i);
  }

  int64_t count;
  View flags, totals, out;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_MOVEMENT_H_
