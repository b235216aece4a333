// Matrix products and convolutions, in blocks that fit the cache.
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

// For a convolution with one row: makes one batch of the result from its sums.
// Their lines lie `stride` apart, and are read in whole packets.
void FinishPlane(const VectorRoutines& routines,
                 const kernels::Product& product, int64_t batch,
                 const float* sums, int64_t stride);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_PRODUCT_H_
