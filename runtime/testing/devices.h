#ifndef FERRY_RUNTIME_TESTING_DEVICES_H_
#define FERRY_RUNTIME_TESTING_DEVICES_H_

#include <string>
#include <vector>

#include "ferry/core/tensor/value_info.h"

namespace ferry::runtime {

// "cpu" and "cuda-emulated", or those that FERRY_TEST_DEVICES lists, separated
// by commas. A GPU is tested only when it is asked for, and must then be there.
std::vector<std::string> DevicesUnderTest();

// How `got` differs from `want`, or nothing. Floats may differ by
// absolute + relative * |want|; everything else must be equal.
std::string Difference(const HostValue& got, const HostValue& want,
                       double relative, double absolute);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_DEVICES_H_
