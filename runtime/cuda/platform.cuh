// The few things in which the two compilations of the kernels differ.
#ifndef FERRY_RUNTIME_CUDA_PLATFORM_CUH_
#define FERRY_RUNTIME_CUDA_PLATFORM_CUH_

#include <algorithm>

#include "ferry/runtime/cuda/launch_shape.h"
#include "ferry/runtime/kernels/view.h"

#ifndef __CUDACC__
#include "ferry/runtime/cuda/emulator.h"

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __syncthreads() \
  ::ferry::runtime::emulator::SyncThreads(__FILE__, __LINE__)
#endif

// Internal linkage keeps the two compilations apart in one program.
namespace ferry::runtime {
namespace {

#ifdef __CUDACC__

__device__ kernels::View SharedMemory() {
  extern __shared__ __align__(16) char shared[];
  return {shared};
}

template <typename K>
void Start(void (*function)(K), const LaunchShape& shape, const K& kernel,
           const Queue& queue) {
  function<<<std::min(shape.blocks, queue.max_blocks), shape.threads,
             shape.shared_bytes, static_cast<cudaStream_t>(queue.stream)>>>(
      kernel);
}

#else

using emulator::blockDim;
using emulator::blockIdx;
using emulator::gridDim;
using emulator::SharedMemory;
using emulator::threadIdx;

template <typename K>
void Start(void (*function)(K), const LaunchShape& shape, const K& kernel,
           const Queue& queue) {
  emulator::Launch({std::min(shape.blocks, queue.max_blocks), shape.threads,
                    shape.shared_bytes},
                   [&] { function(kernel); });
}

#endif

}  // namespace
}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_PLATFORM_CUH_
