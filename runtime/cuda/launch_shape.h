#ifndef FERRY_RUNTIME_CUDA_LAUNCH_SHAPE_H_
#define FERRY_RUNTIME_CUDA_LAUNCH_SHAPE_H_

#include <cstdint>

namespace ferry::runtime {

// What goes between <<< and >>>. Grids and blocks have one dimension.
struct LaunchShape {
  int64_t blocks;
  int threads;
  int shared_bytes = 0;
};

// Where a device launches its kernels.
struct Queue {
  int64_t max_blocks;  // A grid of this many strides over the rest of the work.
  void* stream = nullptr;  // A cudaStream_t.
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_LAUNCH_SHAPE_H_
