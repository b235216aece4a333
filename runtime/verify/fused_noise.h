#ifndef FERRY_RUNTIME_VERIFY_FUSED_NOISE_H_
#define FERRY_RUNTIME_VERIFY_FUSED_NOISE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// How far a quantized source's outputs move if it rounds as fused integer
// kernels may: to the other side of a close tie, and with the inputs of a
// product in 8-bit blocks. This is for runs that cannot be watched, and so
// cannot be followed (ties.h). The export has no part in it.
//
// Which elements move is chance, so each output is measured as a whole. That
// also takes few runs.
class FusedNoise {
 public:
  enum class Finding : uint8_t {
    kNoNoise,  // The source has nothing that such kernels would round.
    kExplained,
    // The error is so large that little has been checked, or only exaggerated
    // noise explains it.
    kUncertain,
    kUnexplained,
  };

  // Whether a source that runs this primitive may have any.
  static bool Affects(const Node& primitive, const eval::Invocation& call);

  // The arguments must outlive this. `precision` is as in `DisturbedRounding`.
  FusedNoise(const Pairing& pairing, std::span<const HostTensor> inputs,
             const eval::Evaluation& source, DType precision);

  // Compares two candidates for an output of the source, of the same type. For
  // kUnexplained, appends the sizes of error and noise to `detail`.
  Finding Explain(size_t output, const HostTensor& expected,
                  const HostTensor& actual, std::string& detail);

  int runs() const { return usual_.runs + loud_.runs; }

 private:
  // Between two tensors. Indices and flags are either 0 or 1 apart.
  struct Distance {
    static Distance Between(const HostTensor& a, const HostTensor& b);

    double norm = 0, largest = 0;
    bool shape_differs = false;
  };

  // Runs with the same amount of noise.
  struct Series {
    float loudness;
    int runs;
    std::vector<Distance> moved;  // For each output, the most of any run.
  };

  void RunOnce(Series& series);

  const Pairing& pairing_;
  std::span<const HostTensor> inputs_;
  const eval::Evaluation& source_;
  DType precision_;
  Series usual_, loud_;
  bool has_noise_ = false;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_FUSED_NOISE_H_
