#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_BACKWARD_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_BACKWARD_H_

// Goes back along a tape, and appends the nodes that compute its gradients.

#include <span>
#include <vector>

#include "ferry/core/frontends/torchscript/tape.h"

namespace ferry::torchscript {

struct Gradient {
  Arg tensor;  // None if no output depends on the variable.
  // False if that may be so on some paths, where `tensor` is zeros.
  bool certain = true;
};

struct Seed {
  VariableId output = kNoVariable;
  Arg gradient;
};

// Gradients must be enabled, since these nodes may be differentiated in turn.
std::vector<Gradient> Backward(Machine& machine, const Tape& tape,
                               std::span<const Seed> seeds,
                               std::span<const VariableId> inputs);

// Which variables depend on `inputs`.
std::vector<bool> Dependents(const Tape& tape,
                             std::span<const VariableId> inputs);

// One entry of a tape, on the way back.
struct BackwardStep {
  const TapeEntry& entry;
  // For each operand: its contents as the entry saw them, and whether its
  // gradient is needed.
  std::vector<Arg> saved;
  std::vector<bool> wanted;
  std::vector<Arg> gradients;  // Of the results; None for those without.
};

// Gives a gradient for each operand. It runs the regions again, and makes a
// loop collect what each of its trips started from.
std::vector<Gradient> BackwardThroughControlFlow(Machine& machine,
                                                 const BackwardStep& step);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_BACKWARD_H_
