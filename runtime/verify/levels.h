#ifndef FERRY_RUNTIME_VERIFY_LEVELS_H_
#define FERRY_RUNTIME_VERIFY_LEVELS_H_

// A *rounding* here is a step of a model that rounds a tensor to a coarse grid:
// to integer codes, to whole numbers, or to float8. A *level* numbers a point
// of that grid, from 0 for zero.

#include <cstdint>
#include <optional>
#include <vector>

#include "ferry/core/eval/apply.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::verify {

// Which scale and zero point each element has, as `ferry::quantize` takes them.
struct Grid {
  size_t IndexOf(int64_t element) const;
  // How many elements in a row share their index, wherever they start.
  int64_t RunLength() const;

  Dims shape;
  Dims parameters;  // Empty, or with the size or 1 on each axis.
  int64_t axis = 0, block = 0;
};

// Of integer codes less their zero points, of floats that are whole, or of
// float8. `zeros` may be empty.
std::vector<int32_t> LevelsOf(const HostTensor& rounded, const Grid& grid = {},
                              const Dims& zeros = {});

// Whether the primitive quantizes a tensor, to integers or to float8. Only a
// model that does so has its roundings followed.
bool Quantizes(const Node& primitive, const eval::Invocation& call);

// One call of a primitive that rounds.
class Rounding {
 public:
  // Nothing for any other primitive. `call` must outlive the result.
  static std::optional<Rounding> Of(const Node& primitive,
                                    const eval::Invocation& call);

  std::vector<int32_t> Levels(const HostTensor& result) const;
  // The only scale, if there is one.
  std::optional<double> scale() const;
  // The nearest level that this element can have.
  int32_t Clamped(int64_t element, int32_t level) const;
  // Whether it has no level beyond this one on some side.
  bool IsAtLimit(int64_t element, int32_t level) const;
  // The level across the tie, if the element was rounded to `level` and an
  // error within this relative tolerance would carry it over.
  std::optional<int32_t> Alternative(int64_t element, int32_t level,
                                     double tolerance) const;
  // In a dense `result`.
  void SetLevel(const HostTensor& result, int64_t element, int32_t level) const;
  // The operand, with each element moved by up to `steps` of the grid.
  HostTensor Dithered(double steps, uint64_t seed) const;

 private:
  explicit Rounding(const eval::Invocation& call);

  double Operand(int64_t element) const;
  int64_t ZeroOf(int64_t element) const;

  DType dtype_;  // Of the result.
  HostTensor operand_;
  Grid grid_;
  std::vector<double> scales_ = {1};
  Dims zeros_;
  int64_t low_ = INT32_MIN, high_ = INT32_MAX;  // Of the codes.
  // A smaller operand may be a difference of numbers of this size.
  double typical_ = 16;
};

// A repeatable number from -1 to 1.
inline float NoiseAt(uint64_t index, uint64_t seed) {
  uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15 + seed * 0xD1B54A32D192ED03;
  for (int round = 0; round < 2; ++round)
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
  return static_cast<float>(static_cast<int32_t>(bits >> 32)) * 0x1p-31F;
}

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_LEVELS_H_
