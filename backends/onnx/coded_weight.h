#ifndef FERRY_BACKENDS_ONNX_CODED_WEIGHT_H_
#define FERRY_BACKENDS_ONNX_CODED_WEIGHT_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/known_values.h"

namespace ferry::onnx_backend {

// A float weight as the arguments of a ferry::dequantize. Its scale and zero
// point have the rank of its codes.
struct CodedWeight {
  CodedWeight Permuted(const Dims& order) const;

  KnownValues::Computed codes;
  std::optional<KnownValues::Computed> scale;  // Unset if it is only cast.
  std::optional<KnownValues::Computed> zero;
  int64_t axis = 0, block = 0;
  int64_t bits = 4;  // The fewest that are worth trying.
};

// What `value` is, if it is a view of a dequantized constant, or of constant
// bytes that are cast, perhaps shifted, and perhaps scaled.
absl::StatusOr<std::optional<CodedWeight>> AsCodedWeight(
    const KnownValues& known, const Value* value);

// Whether every element, a byte, fits in four bits.
bool FitsInNibbles(const HostTensor& bytes);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_CODED_WEIGHT_H_
