#ifndef FERRY_CORE_FRONTENDS_MXNET_OPERATORS_H_
#define FERRY_CORE_FRONTENDS_MXNET_OPERATORS_H_

// What each MXNet operator means, in ATen operators.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/frontends/mxnet/call.h"

namespace ferry::mxnet {

// The outputs of a node.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor): rules return either.
  Results(const Array& one) : arrays{one} {}
  Results(std::vector<Array> several) : arrays(std::move(several)) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<Array> arrays;
};

struct Operator {
  // Separated by `|`. `_npi_NAME` also stands for MXNet 1's `_np_NAME`.
  std::string_view names;
  Results (*rule)(const Call&) = nullptr;
  // Later inputs, such as labels, only matter in training.
  size_t used_inputs = SIZE_MAX;
};

// Null if the operator is not supported.
const Operator* FindOperator(std::string_view name);

// The parts of the table. Each is defined in the file of its name.
std::span<const Operator> CreationOperators();
std::span<const Operator> DetectionOperators();
std::span<const Operator> ImageOperators();
std::span<const Operator> IndexingOperators();
std::span<const Operator> LayerOperators();
std::span<const Operator> LayoutOperators();
std::span<const Operator> NumpyCreationOperators();
std::span<const Operator> NumpyLayoutOperators();
std::span<const Operator> NumpyReductionOperators();
std::span<const Operator> ReductionOperators();
std::span<const Operator> ReshapeOperators();
std::span<const Operator> SequenceOperators();
std::span<const Operator> SpatialOperators();
std::span<const Operator> UnaryOperators();
// Arithmetic on two operands has too many spellings to list.
const Operator* FindBinaryOperator(std::string_view name);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_OPERATORS_H_
