#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_METER_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_METER_H_

// What a precision costs at the model's outputs.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/samples.h"
#include "ferry/core/eval/evaluate.h"

namespace ferry::quantize {

// The error is that of the worst among some outputs.
struct Metric {
  enum class Kind : uint8_t {
    kDivergence,  // Kullback-Leibler, of logits, as a mean over positions.
    kRelativeL2,
    kMismatches,  // The share of elements that differ, if none is a float.
  };

  // With `has_logits`, the outputs whose names end in "logits" are such.
  static Metric For(const Program& source, bool has_logits);
  std::string_view name() const;
  // Independent sources of noise add up in this unit, and the reverse.
  double ToAdditive(double error) const;
  double FromAdditive(double sum) const;

  Kind kind = Kind::kRelativeL2;
  std::vector<size_t> outputs;
  // The input that is 0 where logits stand for padding.
  std::optional<size_t> mask;
};

// Holds what the float model gives for some batches, to compare others with.
class ErrorMeter {
 public:
  using Run = std::function<absl::StatusOr<std::vector<HostTensor>>(
      std::span<const HostTensor>)>;

  // `source` must outlive the meter.
  static absl::StatusOr<ErrorMeter> Of(const Program& source, Metric metric,
                                       std::vector<Batch> batches);
  // Infinite if a shape differs, or only one side has a number that is finite.
  absl::StatusOr<double> Measure(const Run& run) const;

 private:
  const Program* source_ = nullptr;
  Metric metric_;
  std::vector<Batch> batches_;
  // By batch, then as the metric lists them. Random ones are missing.
  std::vector<std::vector<std::optional<HostTensor>>> expected_;
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_ERROR_METER_H_
