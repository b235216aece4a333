#ifndef FERRY_CORE_FRONTENDS_INPUTS_H_
#define FERRY_CORE_FRONTENDS_INPUTS_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/frontends/load_options.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// An input as the model's file knows it.
struct RecordedInput {
  std::string name;
  Type type;                  // It may be unknown, or have invalid sizes.
  DType usual = DType::kF32;  // For a shape that is given without a type.
};

// The names of the inputs that the options describe, in their order. Those of
// specs without a name are empty.
std::vector<std::string> GivenNames(const LoadOptions& options);

// For a format that does not fix its inputs' types: gives `program` its
// parameters, examples and symbols, then calls `options.declare`. The options
// take precedence over what the file records.
absl::Status AddInputs(std::span<const RecordedInput> inputs,
                       const LoadOptions& options, Program& program);

// For a program whose inputs have their types: compares the options with those,
// and applies the examples and the dynamic sizes.
absl::Status ApplyToInputs(const LoadOptions& options, Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_INPUTS_H_
