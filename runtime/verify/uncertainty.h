#ifndef FERRY_RUNTIME_VERIFY_UNCERTAINTY_H_
#define FERRY_RUNTIME_VERIFY_UNCERTAINTY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// How many loop trips a changed run of the source may take.
int64_t RerunTrips(const eval::Evaluation& source);

// How far rounding can move each element of the source's outputs, on one set of
// inputs. It is measured by running the source with its rounding disturbed, and
// the export has no part in it.
class Uncertainty {
 public:
  using HookWrapper = std::function<eval::KernelHook(eval::KernelHook)>;

  // The arguments must outlive this. `precision` is as in `DisturbedRounding`.
  // `wrap`, if it is given, is applied to the hook of each run.
  Uncertainty(const Pairing& pairing, std::span<const HostTensor> inputs,
              const eval::Evaluation& source, DType precision,
              HookWrapper wrap = nullptr);

  // Compares two candidates for an output of the source, and allows each
  // element its uncertainty. Runs the source as often as that takes. `plain` is
  // their comparison without it.
  Comparison Explain(size_t output, const HostTensor& expected,
                     const HostTensor& actual, const Tolerance& tolerance,
                     const Comparison& plain);

  // Whether rounding changed its shape, which excuses all of it.
  bool ShapeVaries(size_t output) const {
    return outputs_[output].shape_varies;
  }
  int runs() const { return runs_; }

 private:
  struct Output {
    std::vector<float> slack;
    bool shape_varies = false;
  };

  void RunOnce();

  const Pairing& pairing_;
  std::span<const HostTensor> inputs_;
  const eval::Evaluation& source_;
  DType precision_;
  HookWrapper wrap_;
  std::vector<Output> outputs_;
  int runs_ = 0;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_UNCERTAINTY_H_
