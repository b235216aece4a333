#ifndef FERRY_RUNTIME_INTERPRETER_TYPE_RULES_H_
#define FERRY_RUNTIME_INTERPRETER_TYPE_RULES_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/runtime/interpreter/plan.h"

namespace ferry::runtime {

// What an operator's schema allows as inputs, in a form that is quick to check
// on each run.
class TypeRules {
 public:
  explicit TypeRules(const onnx::OpSchema& schema);

  absl::Status Check(std::span<const Value* const> inputs) const;

 private:
  struct Parameter {
    std::string name;
    uint32_t dtypes = 0;  // A bit for each one that a tensor may have.
    bool takes_sequence = false;
    bool takes_nothing = false;
    int same_as = -1;  // The first parameter that must have the same type.
  };

  std::vector<Parameter> parameters_;  // The last one may repeat.
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_TYPE_RULES_H_
