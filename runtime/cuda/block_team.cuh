#ifndef FERRY_RUNTIME_CUDA_BLOCK_TEAM_CUH_
#define FERRY_RUNTIME_CUDA_BLOCK_TEAM_CUH_

#include <cstdint>

#include "ferry/runtime/cuda/platform.cuh"

namespace ferry::runtime {
namespace {

// The team of kernels/team.h as a thread block, whose size is a power of two.
// Each member has one slot of shared memory.
class BlockTeam {
 public:
  static constexpr int kSlotBytes = 8;

  __device__ BlockTeam()
      : slots_(SharedMemory()), lane_(threadIdx.x), size_(blockDim.x) {}

  __device__ int lane() const { return lane_; }
  __device__ int size() const { return size_; }
  __device__ void Sync() { __syncthreads(); }

  template <typename T, typename Combiner>
  __device__ T Reduce(T value, Combiner combine) {
    Share(value);
    for (int half = size_ / 2; half > 0; half /= 2) {
      if (lane_ < half)
        slots_.Set<T>(
            lane_, combine(slots_.Get<T>(lane_), slots_.Get<T>(lane_ + half)));
      __syncthreads();
    }
    return slots_.Get<T>(0);
  }

  template <typename T, typename Combiner>
  __device__ T Prefix(T first, T value, Combiner combine) {
    Share(value);
    for (int distance = 1; distance < size_; distance *= 2) {
      if (lane_ >= distance)
        value = combine(slots_.Get<T>(lane_ - distance), value);
      Share(value);
    }
    return lane_ == 0 ? first : combine(first, slots_.Get<T>(lane_ - 1));
  }

  __device__ void Publish(double value) { Share(value); }
  __device__ double Read(int lane) const { return slots_.Get<double>(lane); }

 private:
  template <typename T>
  __device__ void Share(T value) {
    static_assert(sizeof(T) <= kSlotBytes);
    __syncthreads();  // Others may still be reading what the slot holds.
    slots_.Set(lane_, value);
    __syncthreads();
  }

  kernels::View slots_;
  int lane_, size_;
};

}  // namespace
}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_BLOCK_TEAM_CUH_
