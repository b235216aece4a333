#include "ferry/runtime/verify/uncertainty.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ferry/runtime/verify/rounding.h"

namespace ferry::verify {
namespace {

// An error is explained if it is at most this many times what some run moved
// the element by. As those runs exaggerate, it is all but impossible that 16 of
// them fall short of a real rounding error.
constexpr double kMargin = 3;
// More runs are made only while nearly all errors have been explained: a close
// decision, such as the order of two scores, goes the other way in few of them.
constexpr int kRuns = 16, kMaxRuns = 48, kFewOf = 8;
// A disturbed loop may take longer to converge.
constexpr int64_t kDisturbedTripsFactor = 4, kMinDisturbedTrips = 1000;

void Widen(const HostTensor& usual, const HostTensor& disturbed,
           std::vector<float>& slack) {
  const std::vector<double> a = usual.ToDoubles(), b = disturbed.ToDoubles();
  slack.resize(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double moved = kMargin * std::fabs(a[i] - b[i]);
    slack[i] = IsFloat(usual.dtype()) && std::isfinite(moved)
                   ? std::max(slack[i], static_cast<float>(moved))
                   : INFINITY;
  }
}

}  // namespace

int64_t RerunTrips(const eval::Evaluation& source) {
  return source.loop_trips * kDisturbedTripsFactor + kMinDisturbedTrips;
}

Uncertainty::Uncertainty(const Pairing& pairing,
                         std::span<const HostTensor> inputs,
                         const eval::Evaluation& source, DType precision,
                         HookWrapper wrap)
    : pairing_(pairing),
      inputs_(inputs),
      source_(source),
      precision_(precision),
      wrap_(std::move(wrap)),
      outputs_(source.outputs.size()) {}

void Uncertainty::RunOnce() {
  const eval::KernelHook hook = DisturbedRounding(++runs_, precision_);
  const auto run =
      pairing_.Evaluate(inputs_, {.hook = wrap_ ? wrap_(hook) : hook,
                                  .max_loop_trips = RerunTrips(source_)});
  for (size_t i = 0; run.ok() && i < outputs_.size(); ++i) {
    const HostTensor &usual = source_.outputs[i], &disturbed = run->outputs[i];
    if (usual.shape() != disturbed.shape()) {
      outputs_[i].shape_varies = true;
    } else if (IsArithmetic(usual.dtype()) && usual != disturbed) {
      Widen(usual, disturbed, outputs_[i].slack);
    }
  }
}

Comparison Uncertainty::Explain(size_t output, const HostTensor& expected,
                                const HostTensor& actual,
                                const Tolerance& tolerance,
                                const Comparison& plain) {
  const Output& known = outputs_[output];
  const eval::Fidelity& fidelity = source_.fidelities[output];
  if (expected.dtype() != actual.dtype()) return plain;
  const bool aligned = expected.shape() == source_.outputs[output].shape();
  for (;; RunOnce()) {
    Comparison result =
        aligned && !known.slack.empty()
            ? Compare(expected, actual, tolerance, fidelity, known.slack)
            : plain;
    // Without a settled shape, no element has a counterpart.
    if (known.shape_varies) result.excess = 0;
    const bool close =
        result.failing > 0 && result.failing * kFewOf <= plain.failing;
    if (result.agrees() || runs_ >= (close ? kMaxRuns : kRuns)) return result;
  }
}

}  // namespace ferry::verify
