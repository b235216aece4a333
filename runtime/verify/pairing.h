#ifndef FERRY_RUNTIME_VERIFY_PAIRING_H_
#define FERRY_RUNTIME_VERIFY_PAIRING_H_

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/ir/program.h"

namespace ferry::verify {

// Told of the inputs of each trial, before the export runs on them.
using TrialObserver =
    std::function<void(const std::string& label, std::span<const HostTensor>)>;

// A source and an ONNX file that claims to be its export.
struct Pairing {
  // Inputs and outputs are matched by name, and by order if the names differ.
  // Both arguments must outlive the pairing.
  static absl::StatusOr<Pairing> Of(const Program& source, ModelFile& file);

  // The file's inputs, given the source's.
  std::vector<HostTensor> Feed(std::span<const HostTensor> values) const;

  absl::StatusOr<eval::Evaluation> Evaluate(std::span<const HostTensor> values,
                                            eval::Options options = {}) const;

  // A value of the export in the type that the source has for it, if the export
  // was asked to hold it in f16.
  HostTensor Widened(const HostTensor& value, DType wanted) const;

  const Program& source;
  ModelFile& file;
  // For each input and each output of the file, the index of the source's.
  std::vector<size_t> inputs, outputs;
  eval::CustomRunner custom;
  TrialObserver on_trial;
  // Only Ferry's own files say which sizes they are for.
  bool declares_sizes = false;
  bool half_precision = false;  // What the file says of itself.
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_PAIRING_H_
