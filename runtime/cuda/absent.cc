// Takes the place of native.cu in a build without the CUDA toolkit.
#include "ferry/runtime/cuda/devices.h"

namespace ferry::runtime {

DeviceError OpenCudaDevice(int /*ordinal*/, int64_t /*max_memory_bytes*/,
                           std::unique_ptr<Device>& /*device*/) {
  return "this build has no GPU support, because FERRY_CUDA named no toolkit";
}

}  // namespace ferry::runtime
