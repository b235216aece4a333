// Where the CPU keeps a weight in the order in which a product reads it. The
// copy belongs to the weight's buffer, and so goes with it.
#ifndef FERRY_RUNTIME_OPS_PACKED_FORMS_H_
#define FERRY_RUNTIME_OPS_PACKED_FORMS_H_

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// For the weight of this product. Null if it may differ in another run.
PackedWeight* PackedWeightFor(const Tensor& weight,
                              const kernels::Product& product);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_PACKED_FORMS_H_
