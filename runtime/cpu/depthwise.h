// Convolutions in which each result plane sees one image plane. As products
// they have one row, which does not repay packing the image once for each tap.
#ifndef FERRY_RUNTIME_CPU_DEPTHWISE_H_
#define FERRY_RUNTIME_CPU_DEPTHWISE_H_

#include "ferry/runtime/cpu/fast_paths.h"

namespace ferry::runtime {

// Returns false, having done nothing, for any other product.
bool RunDepthwise(Cpu& cpu, const kernels::Product& product);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_DEPTHWISE_H_
