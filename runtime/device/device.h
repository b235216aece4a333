#ifndef FERRY_RUNTIME_DEVICE_DEVICE_H_
#define FERRY_RUNTIME_DEVICE_DEVICE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "ferry/core/tensor/bytes.h"
#include "ferry/runtime/kernels/kernel.h"

namespace ferry::runtime {

// Why a device failed, if it did. Not a Status, which would slow nvcc sixfold.
using DeviceError = std::optional<std::string>;

inline constexpr char kOverrunError[] = "a kernel reached outside its buffer";

class FaultLatch;

// Memory and a queue of work. It is used by one thread at a time.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  // Whether its memory is the host's. If not, only its kernels and the two
  // transfers may touch it.
  virtual bool is_host() const = 0;

  // Nothing if memory has run out.
  virtual std::optional<Bytes> Allocate(size_t size) = 0;
  // `from` may be freed as soon as this returns.
  virtual DeviceError Upload(std::string_view from, char* to) = 0;
  // Waits for the kernels that were launched.
  virtual DeviceError Download(std::string_view from, char* to) = 0;
  virtual DeviceError Launch(const kernels::Kernel& kernel) = 0;
  // For the kernels that were launched, if they run beside the caller.
  virtual DeviceError Wait() { return std::nullopt; }

  // Null if each kernel's faults are read at once; see ops/fault_latch.h.
  FaultLatch* fault_latch() const { return fault_latch_; }
  void set_fault_latch(FaultLatch* latch) { fault_latch_ = latch; }

 private:
  FaultLatch* fault_latch_ = nullptr;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_DEVICE_DEVICE_H_
