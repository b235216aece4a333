#ifndef FERRY_RUNTIME_VERIFY_LOCATE_H_
#define FERRY_RUNTIME_VERIFY_LOCATE_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/recording.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

struct Fault {
  Divergence divergence;
  // The steps that compute `value` from values known to be right, in order.
  std::vector<size_t> steps;
  std::string value;
  HostTensor expected;
};

// Runs the source again, and after each node goes on from the value that the
// export has for it. So each node is compared on equal operands, and rounding
// cannot build up. Nothing means that every node agrees.
//
// Values correspond by name, and by module and order if names repeat. In an
// export that keeps none of the source's names, they correspond by content, as
// far as they agree. The source runs with `hook`, if one is given.
std::optional<Fault> Locate(
    const Pairing& pairing, std::span<const HostTensor> inputs,
    const Recording& recording,
    const std::function<Tolerance(const eval::Fidelity&)>& tolerance_for,
    const eval::KernelHook& hook);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_LOCATE_H_
