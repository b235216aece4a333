// Lays blocks of a product's b out as the multiplier reads them:
// [panel][depth][panel_width].
#ifndef FERRY_RUNTIME_CPU_PACKING_H_
#define FERRY_RUNTIME_CPU_PACKING_H_

#include <cstdint>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/kernels/product.h"

namespace ferry::runtime {

// For a matrix or an image. `b` is the start of one batch. The panels lie
// `panel_depth` rows apart.
void PackBlock(const BlockMultiplier& multiplier,
               const kernels::Product& product, const char* b, Block block,
               char* packed, int64_t panel_depth);

// What `PackBlock` would read. Weights come from main memory, in pieces too
// short for the hardware to foresee.
MemoryRows SourceOfBlock(const kernels::Product& product, const char* b,
                         Block block);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_PACKING_H_
