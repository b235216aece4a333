#ifndef FERRY_RUNTIME_INTERPRETER_SPARSE_TENSOR_H_
#define FERRY_RUNTIME_INTERPRETER_SPARSE_TENSOR_H_

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::runtime {

// The dense form of one of ONNX's sparse tensors. `indices` holds a flat
// position, or a row of coordinates, for each of `values`. All of a model's
// share one limit, of which the earlier ones have taken `spent_bytes`.
absl::StatusOr<HostTensor> Densify(const Dims& shape, const HostTensor& indices,
                                   const HostTensor& values,
                                   int64_t spent_bytes);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_SPARSE_TENSOR_H_
