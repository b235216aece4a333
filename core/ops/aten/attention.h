#ifndef FERRY_CORE_OPS_ATEN_ATTENTION_H_
#define FERRY_CORE_OPS_ATEN_ATTENTION_H_

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// Repeats the heads of keys or values. Each serves adjacent query heads.
Val ForEachQueryHead(const Val& x, const Val& query);

// [..., query, key]. A scale of None is one over the root of the head size.
Val ScaledScores(const Val& query, const Val& key, const Arg& scale);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_ATTENTION_H_
