#ifndef FERRY_API_REWRITE_H_
#define FERRY_API_REWRITE_H_

// For those who write rules, passes or targets: docs/extending.md describes
// what this adds to ferry/ferry.h, in the namespace ferry::onnx_backend.

// IWYU pragma: begin_exports
#include "ferry/backends/onnx/targets/big_operators.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/ferry.h"
// IWYU pragma: end_exports

#endif  // FERRY_API_REWRITE_H_
