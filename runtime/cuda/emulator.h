// Runs CUDA kernels on the calling thread, in a way that brings their faults
// out:
//  - A thread of a block runs alone until it ends or reaches __syncthreads().
//    The order of threads changes from block to block, so a kernel that lacks a
//    barrier reads values that are stale or not there yet.
//  - Shared memory starts out poisoned, and every access is bounds-checked.
//  - A launch shape that CUDA would refuse is an error, and so is a barrier
//    that only some threads of a block reach.
#ifndef FERRY_RUNTIME_CUDA_EMULATOR_H_
#define FERRY_RUNTIME_CUDA_EMULATOR_H_

#include <functional>
#include <string>

#include "ferry/runtime/cuda/launch_shape.h"
#include "ferry/runtime/device/device.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::emulator {

// As a float it is NaN, and as an index it is -1.
inline constexpr int kPoison = 0xFF;

struct Index {
  unsigned x = 0;
};
inline thread_local Index threadIdx, blockIdx, blockDim, gridDim;

kernels::View SharedMemory();
void SyncThreads(const char* file, int line);

void Launch(const LaunchShape& shape, const std::function<void()>& thread);
// The first error since the last call, like cudaGetLastError.
DeviceError TakeError();

// For tests. If set, it is asked about each barrier that a thread reaches, and
// returning true has the effect of deleting that line.
inline thread_local bool (*removes_barrier)(const char* file,
                                            int line) = nullptr;

}  // namespace ferry::runtime::emulator

#endif  // FERRY_RUNTIME_CUDA_EMULATOR_H_
