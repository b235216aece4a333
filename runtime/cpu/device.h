#ifndef FERRY_RUNTIME_CPU_DEVICE_H_
#define FERRY_RUNTIME_CPU_DEVICE_H_

#include <cstdint>
#include <memory>

#include "ferry/runtime/device/device.h"

namespace ferry::runtime {

// Uses AVX2 and FMA if the processor has them, unless the environment variable
// FERRY_CPU is "portable". For the arguments, see SessionOptions.
std::unique_ptr<Device> MakeCpuDevice(int threads, int64_t max_memory_bytes);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_DEVICE_H_
