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

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_LAUNCH_SHAPE_H_
