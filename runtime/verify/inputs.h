#ifndef FERRY_RUNTIME_VERIFY_INPUTS_H_
#define FERRY_RUNTIME_VERIFY_INPUTS_H_

// Derives inputs from an example, so that they are likely to be valid too.

#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "ferry/core/ir/program.h"

namespace ferry::verify {

using Inputs = std::vector<HostTensor>;
using SizeOfExpr = std::function<int64_t(const Expr&)>;

// For a program without an example: seeded floats, and integers of 0 and 1.
Inputs MakeUpInputs(const Program& program, const SizeOfExpr& size_of);

Dims ShapeAt(const Value& input, const SizeOfExpr& size_of);

// Zeros that take no memory.
HostTensor BroadcastZeros(DType dtype, const Dims& shape);

// From 0 to below 1. The standard distributions differ between libraries.
double Uniform(std::mt19937_64& bits);

inline constexpr int kCautionLevels = 4;

// One input of the example, or all, stretched or shrunk to other sizes.
// Integers keep their values and their order, and floats are blended so that no
// two rows are equal. With more `caution`, integers are forced to be valid
// lengths and indices.
HostTensor Resized(const Program& program, const Inputs& example, size_t input,
                   const SizeOfExpr& size_of, int caution);
Inputs Resized(const Program& program, const Inputs& example,
               const SizeOfExpr& size_of, int caution);

// A change of the data that may send an If or a comparison the other way.
struct Variation {
  std::string_view name;
  double (*on_float)(double);  // Null leaves floats as they are.
  double (*on_integer)(double);
  bool enlarges = false;  // By enough to overflow f16.
};
std::span<const Variation> Variations();
Inputs Varied(const Program& program, Inputs inputs,
              const Variation& variation);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_INPUTS_H_
