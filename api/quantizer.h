#ifndef FERRY_API_QUANTIZER_H_
#define FERRY_API_QUANTIZER_H_

// The steps of `--precision int8`, `int4` and `--max-error`, in order.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ferry/api/conversion.h"
#include "ferry/api/quantizer_samples.h"
#include "ferry/backends/onnx/quantize/calibration.h"
#include "ferry/backends/onnx/quantize/mixes.h"
#include "ferry/backends/onnx/quantize/recipe.h"

namespace ferry {

// Whether an export with these options measures what its precision costs.
bool MeasuresPrecision(const ExportOptions& options);

class Quantizer {
 public:
  // Calibrates, and measures the sensitivities. The first three arguments must
  // outlive the result.
  static absl::StatusOr<std::unique_ptr<Quantizer>> Prepare(
      const Program& source, const ExportOptions& options,
      const Overrides& overrides, const SourceFacts& facts);

  // Chooses each layer's format. With a budget, `measure` converts and measures
  // each plan that is tried, and missing the budget is a difference.
  absl::Status Choose(
      const std::function<absl::StatusOr<double>(const PrecisionPlan&)>&
          measure);

  // Runs the file on the samples that were held out: on the last device that
  // verifies it and can, which is the target's own if that is installed.
  absl::StatusOr<double> Measure(const std::string& path);

  // Another runtime would hold a large file in memory whole, where the rest of
  // an export needs only a layer. It is then used only if the user names it.
  bool IsTooLargeForOtherRuntimes() const;

  // These three are valid once `Choose` has succeeded.
  const PrecisionPlan& plan() const { return plan_; }
  // The source under the file's rounding; null for fp16.
  const Program* rounded() const { return rounded_ ? &*rounded_ : nullptr; }
  const Program& primitives() const { return network_->program(); }

  const Quantization& summary() const { return summary_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Quantizer(const ExportOptions& options, const onnx_backend::Target& target)
      : options_(options), target_(target) {}

  void Show(std::string_view stage, size_t done, size_t all) const;
  absl::Status Calibrate(const QuantizerSamples& samples,
                         const quantize::Metric& metric);
  absl::StatusOr<PrecisionPlan> PlanFor(const quantize::Mix& mix);
  void Summarize(const quantize::Mix& mix);
  absl::Status BudgetMissed() const;

  const ExportOptions& options_;
  const onnx_backend::Target& target_;
  quantize::Scheme scheme_;
  std::unique_ptr<quantize::Network> network_;
  quantize::Rewrites rewrites_;
  quantize::Calibration calibration_;
  std::optional<quantize::Mixes> mixes_;
  // By layer, its second format, once a mix has needed that.
  std::vector<std::optional<quantize::LayerPlan>> upgraded_;
  std::optional<quantize::ErrorMeter> meter_;
  PrecisionPlan plan_;
  std::optional<Program> rounded_;
  Quantization summary_;
  std::vector<std::string> warnings_;
};

}  // namespace ferry

#endif  // FERRY_API_QUANTIZER_H_
