#ifndef FERRY_CORE_EVAL_EVALUATE_H_
#define FERRY_CORE_EVAL_EVALUATE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/ir/program.h"

namespace ferry::eval {

// How closely another correct computation can be expected to give a value.
struct Fidelity {
  // What it has in common with `other`: the worse of each.
  Fidelity With(const Fidelity& other) const;

  // The least precise float type that it was computed from, or kUnknown.
  DType coarsest = DType::kUnknown;
  bool random_values = false;
  bool random_shape = false;
};

struct Traced {
  Arg value;  // A tensor or a number.
  Fidelity fidelity;
};

// Runs a user's operator, or gives nothing for any other.
using CustomRunner = std::function<std::optional<absl::StatusOr<Arg>>(
    const Node&, std::span<const Arg>, std::span<const NamedArg>)>;

struct Options {
  // Called after each node, with its operands and results. It may replace a
  // number, or overwrite a tensor if that is writable.
  std::function<void(const Node&, std::span<const Traced> operands,
                     std::span<Traced> results)>
      observer;
  // Called before the run starts over, as it does once if the program turns out
  // to change a weight.
  std::function<void()> on_restart;
  KernelHook hook;
  CustomRunner custom;
  int64_t max_loop_trips = 1'000'000;
};

struct Evaluation {
  std::vector<HostTensor> outputs;
  std::vector<Fidelity> fidelities;
  // How often each If that ran took its first and its second branch.
  std::map<const Node*, std::array<int64_t, 2>> branches;
  int64_t loop_trips = 0;
  bool undefined = false;  // As in `Effects`, for any node.
};

// Runs a source program node by node, at the sizes of `inputs`, with real
// views and writes. Neither the inputs nor the program's weights change. The
// errors are those of `Apply`.
absl::StatusOr<Evaluation> Evaluate(const Program& program,
                                    std::span<const HostTensor> inputs,
                                    const Options& options = {});

// Whether the tensors have the types and fixed sizes that the program declares,
// and agree on each dynamic size.
absl::Status CheckInputs(const Program& program,
                         std::span<const HostTensor> inputs);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_EVALUATE_H_
