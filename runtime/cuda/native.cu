// The device for a real GPU. All work goes to the default stream, in order, so
// a freed buffer can be handed out again while kernels are still queued.
#include <cuda_runtime.h>

#include <string>
#include <utility>

#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/cuda/dispatch.cuh"
#include "ferry/runtime/device/memory_pool.h"

namespace ferry::runtime {
namespace {

constexpr int kBlocksPerMultiprocessor = 32;

DeviceError Check(cudaError_t result) {
  if (result == cudaSuccess) return std::nullopt;
  cudaGetLastError();  // Or the next launch would be blamed for it.
  return std::string("CUDA: ") + cudaGetErrorString(result);
}

char* AllocateOnGpu(size_t size) {
  void* block = nullptr;
  return Check(cudaMalloc(&block, size)) ? nullptr : static_cast<char*>(block);
}

void FreeOnGpu(char* block) { cudaFree(block); }

class CudaDevice final : public Device {
 public:
  CudaDevice(const cudaDeviceProp& gpu, int64_t max_memory_bytes)
      : name_(gpu.name),
        max_blocks_(gpu.multiProcessorCount * kBlocksPerMultiprocessor),
        memory_(std::make_shared<MemoryPool>(
            MemoryPool::Source{AllocateOnGpu, FreeOnGpu},
            max_memory_bytes > 0 ? max_memory_bytes : gpu.totalGlobalMem)) {}

  std::string description() const override { return "cuda (" + name_ + ")"; }
  bool is_host() const override { return false; }

  std::optional<Bytes> Allocate(size_t size) override {
    return memory_->Allocate(size);
  }
  DeviceError Upload(std::string_view from, char* to) override {
    return Transfer(from, to, cudaMemcpyHostToDevice);
  }
  DeviceError Download(std::string_view from, char* to) override {
    return Transfer(from, to, cudaMemcpyDeviceToHost);
  }

  DeviceError Launch(const kernels::Kernel& kernel) override {
    DispatchAny(kernel, max_blocks_);
    return Check(cudaGetLastError());
  }

 private:
  static DeviceError Transfer(std::string_view from, char* to,
                              cudaMemcpyKind kind) {
    return from.empty() ? std::nullopt
                        : Check(cudaMemcpy(to, from.data(), from.size(), kind));
  }

  std::string name_;
  int64_t max_blocks_;
  std::shared_ptr<MemoryPool> memory_;
};

}  // namespace

DeviceError OpenCudaDevice(int64_t max_memory_bytes,
                           std::unique_ptr<Device>& device) {
  int count = 0;
  if (const DeviceError error = Check(cudaGetDeviceCount(&count))) {
    return "found no GPU with a driver for CUDA " +
           std::to_string(CUDART_VERSION / 1000) + " (" + *error + ")";
  }
  cudaDeviceProp gpu = {};
  if (DeviceError error = Check(cudaGetDeviceProperties(&gpu, 0))) return error;
  device = std::make_unique<CudaDevice>(gpu, max_memory_bytes);
  return std::nullopt;
}

}  // namespace ferry::runtime
