// What the `cuda` device needs of a machine, and what it says if that is
// lacking.
#ifndef FERRY_RUNTIME_CUDA_REQUIREMENTS_H_
#define FERRY_RUNTIME_CUDA_REQUIREMENTS_H_

#include <string>

#include "ferry/runtime/device/device.h"

namespace ferry::runtime {

// Versions are CUDA's own numbers: 12040 is 12.4, and 0 is no driver at all.
inline DeviceError CheckDriver(int driver, int toolkit) {
  const auto text = [](int version) {
    return std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10);
  };
  if (driver == 0) return "no NVIDIA driver is installed";
  // A driver serves every toolkit of its major version.
  if (driver / 1000 >= toolkit / 1000) return std::nullopt;
  return "the NVIDIA driver supports CUDA " + text(driver) +
         ", but Ferry was built with CUDA " + text(toolkit) +
         "; update the driver, or build Ferry with an older toolkit";
}

inline DeviceError CheckOrdinal(int ordinal, int count) {
  if (ordinal < count) return std::nullopt;
  return count == 1 ? "the only visible GPU is cuda:0"
                    : "the visible GPUs are cuda:0 to cuda:" +
                          std::to_string(count - 1);
}

// nvcc.bzl compiles for nothing older.
inline DeviceError CheckCapability(const std::string& gpu, int major,
                                   int minor) {
  if (major * 10 + minor >= 75) return std::nullopt;
  return "the " + gpu + " has compute capability " + std::to_string(major) +
         "." + std::to_string(minor) + ", but Ferry needs 7.5";
}

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_REQUIREMENTS_H_
