#ifndef FERRY_API_FERRY_H_
#define FERRY_API_FERRY_H_

// Ferry's public C++ API, which docs/api.md lists. Other headers may change in
// any release.

// IWYU pragma: begin_exports
#include "ferry/api/export.h"
#include "ferry/api/extensions.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/nn/containers.h"
#include "ferry/core/nn/layers.h"
#include "ferry/core/nn/recurrent.h"
#include "ferry/core/nn/transformer.h"
#include "ferry/core/nn/weights.h"
#include "ferry/core/trace/control_flow.h"
#include "ferry/core/trace/features.h"
#include "ferry/core/trace/functions.h"
#include "ferry/runtime/session.h"
// IWYU pragma: end_exports

#endif  // FERRY_API_FERRY_H_
