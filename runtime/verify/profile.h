#ifndef FERRY_RUNTIME_VERIFY_PROFILE_H_
#define FERRY_RUNTIME_VERIFY_PROFILE_H_

#include <span>
#include <vector>

#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/recording.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// The error that has built up at each float value that the source and the
// export have under one name, in the order of the source.
std::vector<LayerError> Profile(const Pairing& pairing,
                                std::span<const HostTensor> inputs,
                                const Recording& recording,
                                const eval::KernelHook& hook);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_PROFILE_H_
