#ifndef FERRY_RUNTIME_DEVICE_PACKED_WEIGHT_H_
#define FERRY_RUNTIME_DEVICE_PACKED_WEIGHT_H_

#include "ferry/core/tensor/bytes.h"

namespace ferry::runtime {

// What a device keeps of a product's weight from one launch to the next.
struct PackedWeight {
  bool was_read = false;
  Bytes bytes;  // In the device's own layout; empty until it is packed.
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_DEVICE_PACKED_WEIGHT_H_
