#ifndef FERRY_CORE_EVAL_PIECES_H_
#define FERRY_CORE_EVAL_PIECES_H_

// Kernels compute floats as doubles. For a large tensor they do so a piece at a
// time, which stays in the cache, and on several threads.

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "ferry/core/base/thread_pool.h"
#include "ferry/core/eval/kernel.h"

namespace ferry::eval {

// One for the process. No result may depend on how it shares out a loop.
ThreadPool& Threads();

// The tensor or a copy, which can be read through a pointer to its type.
HostTensor DenseAndAligned(const HostTensor& x);

// In place. Both are f32, and `dense` holds whole rows of the size of `row`.
void AddToEachRow(const HostTensor& dense, const HostTensor& row);

// The elements of a dense tensor from `first` on.
void ReadPiece(const HostTensor& dense, int64_t first,
               std::span<double> values);

// The call's result, from the row-major elements of `x` after
// `change(first, values)`. A piece holds whole runs of `run` elements.
HostTensor ChangePieces(
    const Invocation& call, const HostTensor& x, int64_t run,
    absl::FunctionRef<void(int64_t, std::span<double>)> change);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_PIECES_H_
