// The core of every attention operator.
#ifndef FERRY_RUNTIME_OPS_ATTEND_H_
#define FERRY_RUNTIME_OPS_ATTEND_H_

#include <cstdint>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// [batch, position, heads * size] as [batch, head, position, size]. A tensor
// with four axes stays as it is.
Tensor SplitHeads(Compute& c, const Tensor& x, int64_t heads);
// The reverse.
Tensor JoinHeads(Compute& c, const Tensor& x);

struct AttendOptions {
  double scale = 1, softcap = 0;
  bool causal = false;
  int64_t past = 0;  // How many keys come before the first query.
  Tensor bias;       // Added to the scores, to which it broadcasts.
};
// The operands are [batch, head, position, size], and so is the widened result.
Tensor Attend(Compute& c, const Tensor& queries, const Tensor& keys,
              const Tensor& values, const AttendOptions& options);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_ATTEND_H_
