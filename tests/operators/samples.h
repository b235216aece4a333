#ifndef FERRY_TESTS_OPERATORS_SAMPLES_H_
#define FERRY_TESTS_OPERATORS_SAMPLES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/ops/table.h"

namespace ferry::operator_tests {

// One call of an operator, from the `samples` of its row in the table.
struct Sample {
  // "aten::abs(f32[3])". It decides the seeded elements, and is the key of
  // PyTorch's results.
  std::string Call() const { return op + "(" + arguments + ")"; }
  // With the elements of every tensor.
  std::string FullArguments() const;
  std::string FullCall() const { return op + "(" + FullArguments() + ")"; }

  // A program whose inputs are the tensors among the arguments, with those as
  // its examples. Complex tensors enter and leave as their parts. If `dynamic`,
  // axes longer than 1 are as dynamic as the operator allows, and those of one
  // length share their size.
  //
  // `given` receives, for each result of the operator, whether the program
  // returns it. Ferry leaves out some that only serve the backward pass.
  absl::StatusOr<Program> ToProgram(bool dynamic = false,
                                    std::vector<bool>* given = nullptr) const;

  std::string op;
  std::string arguments;
};

std::vector<Sample> SamplesOf(const ops::Operator& row);
const std::vector<Sample>& AllSamples();

// The tensors in a text such as "f32[2]{1,2}, i64[]{3}". A complex one lists
// both parts of each element, and comes out as a real tensor of them.
absl::StatusOr<std::vector<HostTensor>> ParseTensors(std::string_view text);

// The opset that a refusal names; 0 if it names none.
int OpsetNamedBy(const absl::Status& refusal);

}  // namespace ferry::operator_tests

#endif  // FERRY_TESTS_OPERATORS_SAMPLES_H_
