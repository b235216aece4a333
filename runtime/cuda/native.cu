// The device for a real GPU. All work goes to one stream, in order, so a freed
// buffer can be handed out again while kernels are still queued.
#include <cuda_runtime.h>

#include <algorithm>
#include <string>
#include <utility>

#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/cuda/dispatch.cuh"
#include "ferry/runtime/cuda/requirements.h"
#include "ferry/runtime/device/memory_pool.h"

namespace ferry::runtime {
namespace {

constexpr int kBlocksPerMultiprocessor = 32;
// Uploads pass through pinned memory, a piece at a time, so that the GPU copies
// one piece while the host fills the next.
constexpr size_t kStagingBytes = 8 << 20, kPieceBytes = 1 << 20;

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
  CudaDevice(int ordinal, const cudaDeviceProp& gpu, int64_t max_memory_bytes)
      : ordinal_(ordinal),
        name_(gpu.name),
        max_blocks_(gpu.multiProcessorCount * kBlocksPerMultiprocessor),
        memory_(std::make_shared<MemoryPool>(
            MemoryPool::Source{AllocateOnGpu, FreeOnGpu},
            max_memory_bytes > 0 ? max_memory_bytes : gpu.totalGlobalMem)) {}

  ~CudaDevice() override {
    if (stream_ == nullptr) return;
    Select();
    cudaStreamSynchronize(stream_);
    cudaFreeHost(staging_);
    cudaStreamDestroy(stream_);
  }

  DeviceError Open() {
    if (DeviceError error = Check(cudaSetDevice(ordinal_))) return error;
    if (DeviceError error = Check(cudaStreamCreate(&stream_))) return error;
    return Check(cudaMallocHost(&staging_, kStagingBytes));
  }

  std::string description() const override {
    return (ordinal_ == 0 ? "cuda" : "cuda:" + std::to_string(ordinal_)) +
           " (" + name_ + ")";
  }
  bool is_host() const override { return false; }

  std::optional<Bytes> Allocate(size_t size) override {
    Select();
    return memory_->Allocate(size);
  }

  DeviceError Upload(std::string_view from, char* to) override {
    Select();
    for (size_t done = 0; done < from.size(); done += kPieceBytes) {
      const std::string_view piece = from.substr(done, kPieceBytes);
      if (staged_ + piece.size() > kStagingBytes) {
        if (DeviceError error = Wait()) return error;
      }
      char* const pinned = staging_ + staged_;
      std::copy(piece.begin(), piece.end(), pinned);
      staged_ += piece.size();
      if (DeviceError error =
              Check(cudaMemcpyAsync(to + done, pinned, piece.size(),
                                    cudaMemcpyHostToDevice, stream_)))
        return error;
    }
    return std::nullopt;
  }

  DeviceError Download(std::string_view from, char* to) override {
    if (from.empty()) return std::nullopt;
    Select();
    const DeviceError error = Check(cudaMemcpyAsync(
        to, from.data(), from.size(), cudaMemcpyDeviceToHost, stream_));
    return error ? error : Wait();
  }

  DeviceError Launch(const kernels::Kernel& kernel) override {
    Select();
    DispatchAny(kernel, {max_blocks_, stream_});
    return Check(cudaGetLastError());
  }

  DeviceError Wait() override {
    staged_ = 0;
    return Check(cudaStreamSynchronize(stream_));
  }

 private:
  // CUDA has a current GPU for each thread. The one before is not restored:
  // selecting GPU 0, if that was only the default, would take memory on it.
  void Select() const { cudaSetDevice(ordinal_); }

  int ordinal_;
  std::string name_;
  int64_t max_blocks_;
  std::shared_ptr<MemoryPool> memory_;
  cudaStream_t stream_ = nullptr;
  char* staging_ = nullptr;
  size_t staged_ = 0;  // The bytes of `staging_` that queued copies may read.
};

}  // namespace

DeviceError OpenCudaDevice(int ordinal, int64_t max_memory_bytes,
                           std::unique_ptr<Device>& device) {
  int driver = 0, count = 0;
  cudaDriverGetVersion(&driver);
  if (DeviceError error = CheckDriver(driver, CUDART_VERSION)) return error;
  if (DeviceError error = Check(cudaGetDeviceCount(&count))) return error;
  if (DeviceError error = CheckOrdinal(ordinal, count)) return error;
  cudaDeviceProp gpu = {};
  if (DeviceError error = Check(cudaGetDeviceProperties(&gpu, ordinal)))
    return error;
  if (DeviceError error = CheckCapability(gpu.name, gpu.major, gpu.minor))
    return error;
  auto opened = std::make_unique<CudaDevice>(ordinal, gpu, max_memory_bytes);
  if (DeviceError error = opened->Open()) return error;
  device = std::move(opened);
  return std::nullopt;
}

}  // namespace ferry::runtime
