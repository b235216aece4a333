#include "ferry/runtime/ops/fault_latch.h"

#include <cstdint>
#include <utility>

#include "ferry/runtime/device/device.h"

namespace ferry::runtime {

Tensor NewFaultRecord(Compute& c) {
  return c.Resident(
      Tensor::FromHost(HostTensor::FromInts(DType::kI64, {2}, Dims{0, 0})));
}

FaultLatch::FaultLatch(Device& device) : device_(device) {
  device_.set_fault_latch(this);
}

FaultLatch::~FaultLatch() { device_.set_fault_latch(nullptr); }

Tensor FaultLatch::Arm(Compute& c) {
  if (!record_.present()) record_ = NewFaultRecord(c);
  unread_ = record_.present();
  return record_;
}

bool FaultLatch::IsSet() {
  if (is_set_ || !std::exchange(unread_, false)) return is_set_;
  int64_t raised = 0;
  const DeviceError error =
      device_.Download(record_.buffer->bytes.view().substr(0, sizeof(raised)),
                       reinterpret_cast<char*>(&raised));
  is_set_ = error.has_value() || raised != 0;
  return is_set_;
}

}  // namespace ferry::runtime
