// The nodes after a product that the CPU computes along with it, while each
// part of the result is still in registers or in the cache.
#ifndef FERRY_RUNTIME_OPS_EPILOGUE_H_
#define FERRY_RUNTIME_OPS_EPILOGUE_H_

#include <optional>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

struct Node;

// An offer to a product: some Add nodes, and then perhaps an activation.
struct Epilogue {
  // Takes the first nodes, as far as they keep the f32 result's `shape`, and
  // have operands that the kernel can read. A row has `columns` elements.
  kernels::Epilogue Take(Compute& c, const Dims& shape, int64_t columns);

  Sequence addends;
  std::optional<kernels::UnaryFunction> activation;
  int taken = 0;  // How many nodes the product has computed.
};

// What the node computes, if an epilogue can end with it.
std::optional<kernels::UnaryFunction> ActivationOf(const Node& node);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_EPILOGUE_H_
