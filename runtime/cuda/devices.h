#ifndef FERRY_RUNTIME_CUDA_DEVICES_H_
#define FERRY_RUNTIME_CUDA_DEVICES_H_

#include <cstdint>
#include <memory>

#include "ferry/runtime/device/device.h"

namespace ferry::runtime {

// One of the visible GPUs, which CUDA numbers from 0. It fails without that
// one, and in a build without nvcc.
DeviceError OpenCudaDevice(int ordinal, int64_t max_memory_bytes,
                           std::unique_ptr<Device>& device);

// Runs the same kernel sources on one host thread; see emulator.h.
std::unique_ptr<Device> MakeEmulatedCudaDevice(int64_t max_memory_bytes);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_DEVICES_H_
