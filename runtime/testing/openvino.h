#ifndef FERRY_RUNTIME_TESTING_OPENVINO_H_
#define FERRY_RUNTIME_TESTING_OPENVINO_H_

#include "ferry/runtime/session.h"

namespace ferry::runtime {

// Selects the pinned OpenVINO among a test's runfiles:
//   Session::Open(path, PinnedOpenVino())
SessionOptions PinnedOpenVino();

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_OPENVINO_H_
