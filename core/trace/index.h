#ifndef FERRY_CORE_TRACE_INDEX_H_
#define FERRY_CORE_TRACE_INDEX_H_

#include <concepts>
#include <cstdint>
#include <optional>

#include "ferry/core/trace/operand.h"
#include "ferry/core/trace/sym_int.h"

namespace ferry {

// Python's `start:stop:step`. `Slice()` is `:`, and `Slice({}, 3)` is `:3`.
struct Slice {
  explicit Slice(Operand start = {}, Operand stop = {}, Operand step = 1)
      : start(std::move(start)), stop(std::move(stop)), step(std::move(step)) {}

  Operand start, stop, step;
};

// Python's `...` and `None`, in an index.
enum class IndexMark : uint8_t { kEllipsis, kNewAxis };
inline constexpr IndexMark kEllipsis = IndexMark::kEllipsis;
inline constexpr IndexMark kNewAxis = IndexMark::kNewAxis;

// One entry between the brackets of `x[...]`.
struct Index {
  // NOLINTBEGIN(google-explicit-constructor): indices are written bare.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T at, Here here = {}) : position(at), here(here) {}
  Index(const SymInt& at, Here here = {}) : position(at), here(here) {}
  // Positions, or a mask.
  Index(const Tensor& at, Here here = {}) : tensor(at), here(here) {}
  Index(Slice range, Here here = {}) : slice(std::move(range)), here(here) {}
  Index(IndexMark kind, Here here = {}) : mark(kind), here(here) {}
  // NOLINTEND(google-explicit-constructor)

  // One of these four is set.
  Operand position, tensor;
  std::optional<Slice> slice;
  std::optional<IndexMark> mark;
  Here here;
};

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_INDEX_H_
