#ifndef FERRY_RUNTIME_CPU_DEVICE_H_
#define FERRY_RUNTIME_CPU_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ferry/runtime/device/device.h"

namespace ferry::runtime {

// Those of "portable", "avx2" and "avx512" that this processor can run, the
// fastest last.
std::vector<std::string> CpuInstructionSets();

// Uses the instruction set that the environment variable FERRY_CPU names, or
// else the fastest. For the arguments, see SessionOptions.
DeviceError OpenCpuDevice(int threads, int64_t max_memory_bytes,
                          int64_t max_packed_bytes,
                          std::unique_ptr<Device>& device);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_DEVICE_H_
