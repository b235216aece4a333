#ifndef FERRY_CORE_MODELS_CHECKPOINT_H_
#define FERRY_CORE_MODELS_CHECKPOINT_H_

// Reads a Hugging Face checkpoint: a folder with a config and weights.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::models {

// Where an exported folder has its graphs: one, or an encoder and a decoder.
inline constexpr std::string_view kModelFile = "onnx/model.onnx",
                                  kEncoderFile = "onnx/encoder_model.onnx",
                                  kDecoderFile =
                                      "onnx/decoder_model_merged.onnx";

struct Graph {
  std::string file;
  Program program;
};

struct Checkpoint {
  std::string folder;
  std::string task;
  // The class of transformers for the task, unless the config names that
  // already.
  std::string class_name;
  int64_t max_positions = 0;  // Of a decoder.
  std::vector<Graph> graphs;
  std::vector<std::string> warnings;
  bool has_given_example = false;  // In place of the made-up one.
};

// `task` overrides the head that the config names. The weights stay in their
// files. Where transformers has a model that Ferry does not define, the error's
// cause is `kNeedsCapture`.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::string& folder,
                                          const std::string& task = "");

// The path of the checkpoint's config.json, or why there is none.
absl::StatusOr<std::string> FindConfig(const std::string& folder);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_CHECKPOINT_H_
