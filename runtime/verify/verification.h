#ifndef FERRY_RUNTIME_VERIFY_VERIFICATION_H_
#define FERRY_RUNTIME_VERIFY_VERIFICATION_H_

// What a caller tells verification, and what it finds.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/graph.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

struct VerifyOptions {
  // Each is compared with the source: cpu, cuda, cuda-emulated, onnxruntime or
  // openvino.
  std::vector<std::string> devices = {"cpu"};
  // The path of libonnxruntime, if not $FERRY_ONNXRUNTIME.
  std::string onnxruntime_library;
  // If either is set, an element passes when
  // |export - source| <= atol + rtol * |source|, and the other one follows the
  // type. docs/verification.md has the rule for when neither is.
  std::optional<double> rtol, atol;
  // After a difference, the folder that gets the node at fault as a model.
  std::string cut_out;
  // Fills `Verification::layers`. It costs one more run, which keeps every
  // value.
  bool profile = false;
  // Told of each set of inputs before it is tried.
  std::function<void(std::string_view inputs)> progress;
  // Makes it an error if anything is not checked.
  bool strict = false;
  // Lifts the budget that limits the number and the size of trials.
  bool thorough = false;
  // The outputs that the model's own framework gave for the example, in order.
  std::vector<HostTensor> expected;
  // A float type that the export was asked to compute in, if that is less
  // precise than the source's. An export sets it by itself.
  DType precision = DType::kUnknown;
  // The path of libopenvino_c, if not $FERRY_OPENVINO.
  std::string openvino_library;
  // If `devices` is just cpu, an export is also verified in its target's own
  // runtime, where that is installed.
  bool in_target_runtime = true;
};

// From best to worst.
enum class Outcome : uint8_t { kPassed, kNotChecked, kDiffers };

struct OutputCheck {
  std::string name;
  Outcome outcome = Outcome::kPassed;
  double max_absolute_error = 0;
  // Errors in elements near zero are relative to the output's typical size.
  double max_relative_error = 0;
  std::string detail;  // Why it did not pass.
};

// One set of inputs on one device.
struct Trial {
  std::string inputs;  // "batch=1", "the example".
  std::string device;  // What really ran.
  Outcome outcome = Outcome::kPassed;
  std::string detail;  // Why there are no outputs to compare.
  std::vector<OutputCheck> outputs;
};

// An If of the source.
struct BranchCoverage {
  std::string name;
  Location location;
  bool reached_then = false;
  bool reached_else = false;
};

// The first place at which the export computes something else from the same
// operands.
struct Divergence {
  std::string onnx_node, onnx_op;
  std::string source_op;
  Location location;
  std::string detail;  // Both values.
  // The nodes before it that have no counterpart to be compared with, and so
  // may be at fault too.
  std::vector<std::string> other_onnx_nodes, other_source_nodes;
};

// The error that has built up by one node of the export.
struct LayerError {
  std::string value, onnx_node, source_op;
  Location location;
  double max_absolute_error = 0;
  double max_relative_error = 0;
};

struct Verification {
  // kPassed only if everything was compared and agrees.
  Outcome outcome() const;
  // What was not compared; one line for each reason.
  std::vector<std::string> NotChecked() const;
  // A table of the trials.
  std::string ToString() const;
  // For kDiffers: one line that states the difference, then where it begins.
  std::string DescribeDifference() const;

  std::vector<Trial> trials;
  std::vector<BranchCoverage> branches;
  std::vector<std::string> gaps;   // Sizes and devices that no trial covers.
  std::vector<std::string> notes;  // What else bears on the result.
  std::optional<Divergence> divergence;
  // On the inputs that differ if any do, and else on the first.
  std::vector<LayerError> layers;
  std::string cut_out;  // The folder that was written, if any.
  // After a difference in an export: the first pass that caused it. Where the
  // replay cannot tell required passes apart, this lists them.
  std::vector<std::string> passes_at_fault;
};

}  // namespace ferry

#endif  // FERRY_RUNTIME_VERIFY_VERIFICATION_H_
