// Packs the weight of a matrix product or convolution, and shares out its
// tiles.
#ifndef FERRY_RUNTIME_CPU_PRODUCT_H_
#define FERRY_RUNTIME_CPU_PRODUCT_H_

#include "ferry/core/base/thread_pool.h"
#include "ferry/runtime/cpu/vector_routines.h"
#include "ferry/runtime/device/memory_pool.h"
#include "ferry/runtime/kernels/product.h"

namespace ferry::runtime {

// A weight is packed ahead if `packed_memory` has room for it.
void Multiply(const VectorRoutines& routines, const kernels::Product& product,
              ThreadPool& threads, MemoryPool& packed_memory);
// For a single batch.
void MultiplyOnThisThread(const VectorRoutines& routines,
                          const kernels::Product& product);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_PRODUCT_H_
