#ifndef FERRY_RUNTIME_OPS_FAULT_LATCH_H_
#define FERRY_RUNTIME_OPS_FAULT_LATCH_H_

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// An empty record for a `kernels::Fault`, on the device.
Tensor NewFaultRecord(Compute& c);

// While a latch lives, all kernels of its device report their faults, such as
// an index out of range, in one record. The host reads that only when it
// fetches a tensor anyway, so a check does not make it wait for the device.
//
// The record does not say which node failed. To learn that, repeat the run
// without a latch.
class FaultLatch {
 public:
  explicit FaultLatch(Device& device);
  FaultLatch(const FaultLatch&) = delete;
  FaultLatch& operator=(const FaultLatch&) = delete;
  ~FaultLatch();

  // The record, for a kernel that is about to be launched.
  Tensor Arm(Compute& c);

  // Whether a kernel has reported a fault. It waits for the device if one may
  // have done so since the last call.
  bool IsSet();

 private:
  Device& device_;
  Tensor record_;
  bool unread_ = false;
  bool is_set_ = false;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_FAULT_LATCH_H_
