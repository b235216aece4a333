// Maps each kernel onto a grid. native.cu and emulated.cc both compile this.
#ifndef FERRY_RUNTIME_CUDA_DISPATCH_CUH_
#define FERRY_RUNTIME_CUDA_DISPATCH_CUH_

#include <cstdint>
#include <variant>

#include "ferry/runtime/cuda/block_team.cuh"
#include "ferry/runtime/cuda/platform.cuh"
#include "ferry/runtime/cuda/tiled_product.cuh"
#include "ferry/runtime/kernels/kernel.h"

namespace ferry::runtime {
namespace {

constexpr int kBlockThreads = 256, kWarpThreads = 32;

template <typename K>
__global__ void __launch_bounds__(kBlockThreads)
    EachElement(const __grid_constant__ K kernel) {
  const int64_t step = static_cast<int64_t>(gridDim.x) * blockDim.x;
  for (int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
       i < kernel.count; i += step)
    kernel(i);
}

template <typename K>
__global__ void __launch_bounds__(kBlockThreads)
    EachRow(const __grid_constant__ K kernel) {
  BlockTeam team;
  for (int64_t row = blockIdx.x; row < kernel.rows.count; row += gridDim.x)
    kernel(row, team);
}

// A power of two, in whole warps.
int ThreadsFor(int64_t items) {
  int threads = kWarpThreads;
  while (threads < items && threads < kBlockThreads) threads *= 2;
  return threads;
}

template <typename K>
void Dispatch(const K& kernel, const Queue& queue) {
  if constexpr (kernels::ElementKernel<K>) {
    const int threads = ThreadsFor(kernel.count);
    Start(EachElement<K>, {kernels::CeilDivide(kernel.count, threads), threads},
          kernel, queue);
  } else {
    constexpr int kItemsPerThread = 4;
    const int threads = ThreadsFor(kernel.rows.length / kItemsPerThread);
    Start(EachRow<K>,
          {kernel.rows.count, threads, threads * BlockTeam::kSlotBytes}, kernel,
          queue);
  }
}

void DispatchAny(const kernels::Kernel& kernel, const Queue& queue) {
  std::visit([&](const auto& k) { Dispatch(k, queue); }, kernel);
}

}  // namespace
}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_DISPATCH_CUH_
