#ifndef FERRY_RUNTIME_INTERPRETER_PLANNER_H_
#define FERRY_RUNTIME_INTERPRETER_PLANNER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/interpreter/plan.h"
#include "ferry/runtime/interpreter/type_rules.h"

namespace ferry::runtime {

// Turns a model's protos into routines, which must not outlive it.
class Planner {
 public:
  explicit Planner(ModelFile model);

  absl::StatusOr<Routine> PlanModel();
  // The body that a function step stands for, given these inputs.
  absl::StatusOr<Routine> PlanFunction(const Step& step,
                                       std::span<const Value* const> inputs);

 private:
  class RoutinePlanner;

  // Null if the model does not define what the node calls.
  const onnx::FunctionProto* FindFunction(const onnx::NodeProto& node) const;

  ModelFile model_;
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>,
           const onnx::FunctionProto*>
      functions_;
  std::map<const onnx::OpSchema*, TypeRules> type_rules_;
  int64_t densified_bytes_ = 0;  // Of the sparse tensors so far.
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_PLANNER_H_
