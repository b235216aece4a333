#include "ferry/backends/onnx/quantize/error_meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::quantize {
namespace {

struct Quotient {
  double above = 0, below = 0;
};

double LogSumExp(const std::vector<double>& logits) {
  const double peak = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - peak);
  return peak + std::log(sum);
}

double Divergence(const std::vector<double>& p, const std::vector<double>& q) {
  const double p_total = LogSumExp(p), shift = LogSumExp(q) - p_total;
  double sum = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    if (p[i] != -INFINITY)
      sum += std::exp(p[i] - p_total) * (p[i] - q[i] + shift);
  }
  return std::max(sum, 0.0);
}

void AddRow(Metric::Kind kind, const std::vector<double>& want,
            const std::vector<double>& got, Quotient& error) {
  if (kind == Metric::Kind::kDivergence) {
    error = {error.above + Divergence(want, got), error.below + 1};
    return;
  }
  for (size_t i = 0; i < want.size(); ++i) {
    if (kind == Metric::Kind::kMismatches) {
      error = {error.above + (want[i] != got[i] ? 1 : 0), error.below + 1};
    } else if (std::isfinite(want[i])) {
      error.above += (got[i] - want[i]) * (got[i] - want[i]);
      error.below += want[i] * want[i];
    } else if (std::isfinite(got[i])) {
      error.above = INFINITY;
    }
  }
}

// `kept` has an element for each row of logits, or else is ignored.
void AddOutput(Metric::Kind kind, const HostTensor& want, const HostTensor& got,
               const Dims& kept, Quotient& error) {
  if (want.shape() != got.shape()) error.above = INFINITY;
  if (want.shape() != got.shape() || want.numel() == 0) return;
  const int64_t width = want.rank() > 0 ? want.shape().back() : 1,
                rows = want.numel() / width;
  const HostTensor a = want.Reshape({rows, width}),
                   b = got.Reshape({rows, width});
  for (int64_t i = 0; i < rows; ++i) {
    if (want.rank() < 3 || std::ssize(kept) != rows || kept[i] != 0) {
      AddRow(kind, a.Slice(0, i, 1).ToDoubles(), b.Slice(0, i, 1).ToDoubles(),
             error);
    }
  }
  want.bytes().Evict();
}

}  // namespace

Metric Metric::For(const Program& source, bool has_logits) {
  const std::vector<std::string> names = OutputNames(source);
  for (const Kind kind :
       {Kind::kDivergence, Kind::kRelativeL2, Kind::kMismatches}) {
    Metric metric = {kind};
    for (size_t i = 0; i < names.size(); ++i) {
      const Value& output = *source.graph.results[i];
      // A single logit is a regression's score.
      const bool is_logits = has_logits && names[i].ends_with("logits") &&
                             output.rank() > 0 && output.shape().back() != 1;
      if (IsArithmetic(output.dtype()) &&
          (kind == Kind::kDivergence
               ? is_logits
               : kind == Kind::kMismatches || IsFloat(output.dtype())))
        metric.outputs.push_back(i);
    }
    for (size_t i = 0; i < source.graph.params.size(); ++i) {
      if (kind == Kind::kDivergence &&
          source.graph.params[i]->name == "attention_mask")
        metric.mask = i;
    }
    if (!metric.outputs.empty()) return metric;
  }
  return {};
}

std::string_view Metric::name() const {
  constexpr std::string_view kNames[] = {
      "mean KL divergence", "relative L2 error", "share of changed elements"};
  return kNames[static_cast<int>(kind)];
}

double Metric::ToAdditive(double error) const {
  return kind == Kind::kRelativeL2 ? error * error : error;
}

double Metric::FromAdditive(double sum) const {
  return kind == Kind::kRelativeL2 ? std::sqrt(sum) : sum;
}

absl::StatusOr<ErrorMeter> ErrorMeter::Of(const Program& source, Metric metric,
                                          std::vector<Batch> batches) {
  ErrorMeter meter;
  for (const Batch& batch : batches) {
    FERRY_ASSIGN_OR_RETURN(const eval::Evaluation run,
                           eval::Evaluate(source, batch.Load(source)));
    auto& expected = meter.expected_.emplace_back();
    for (const size_t i : metric.outputs) {
      expected.emplace_back();
      if (run.fidelities[i].random_values) continue;
      FERRY_ASSIGN_OR_RETURN(expected.back(), Spill(run.outputs[i]));
    }
  }
  meter.source_ = &source;
  meter.metric_ = std::move(metric);
  meter.batches_ = std::move(batches);
  return meter;
}

absl::StatusOr<double> ErrorMeter::Measure(const Run& run) const {
  std::vector<Quotient> errors(metric_.outputs.size());
  for (size_t b = 0; b < batches_.size(); ++b) {
    const std::vector<HostTensor> inputs = batches_[b].Load(*source_);
    FERRY_ASSIGN_OR_RETURN(const std::vector<HostTensor> outputs, run(inputs));
    const Dims kept = metric_.mask ? inputs[*metric_.mask].ToInts() : Dims();
    for (size_t i = 0; i < errors.size(); ++i) {
      if (const std::optional<HostTensor>& want = expected_[b][i]) {
        AddOutput(metric_.kind, *want, outputs[metric_.outputs[i]], kept,
                  errors[i]);
      }
    }
  }
  double worst = 0;
  for (const auto& [above, below] : errors) {
    if (above != 0)
      worst = std::isnan(above) ? INFINITY : std::max(worst, above / below);
  }
  return metric_.FromAdditive(worst);
}

}  // namespace ferry::quantize
