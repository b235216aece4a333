// The device that runs the CUDA kernels under the emulator.
#include <algorithm>
#include <cstring>

#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/cuda/dispatch.cuh"
#include "ferry/runtime/cuda/emulator.h"
#include "ferry/runtime/device/memory_pool.h"

namespace ferry::runtime {
namespace {

// Few, so that tests of small tensors also stride their grids.
constexpr int64_t kMaxBlocks = 6;

class EmulatedDevice final : public Device {
 public:
  explicit EmulatedDevice(int64_t max_memory_bytes)
      : memory_(MemoryPool::OnHost(max_memory_bytes)) {}

  std::string description() const override { return "cuda-emulated"; }
  bool is_host() const override { return false; }

  std::optional<Bytes> Allocate(size_t size) override {
    std::optional<Bytes> bytes = memory_->Allocate(size);
    if (bytes && size > 0)
      std::memset(bytes->mutable_data(), emulator::kPoison, size);
    return bytes;
  }
  DeviceError Upload(std::string_view from, char* to) override {
    return Download(from, to);
  }
  DeviceError Download(std::string_view from, char* to) override {
    std::ranges::copy(from, to);
    return std::nullopt;
  }

  DeviceError Launch(const kernels::Kernel& kernel) override {
    DispatchAny(kernel, {kMaxBlocks});
    return emulator::TakeError();
  }

 private:
  std::shared_ptr<MemoryPool> memory_;
};

}  // namespace

std::unique_ptr<Device> MakeEmulatedCudaDevice(int64_t max_memory_bytes) {
  return std::make_unique<EmulatedDevice>(max_memory_bytes);
}

}  // namespace ferry::runtime
