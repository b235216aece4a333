#ifndef FERRY_CORE_NN_WEIGHTS_H_
#define FERRY_CORE_NN_WEIGHTS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/nn/module.h"

namespace ferry::nn {

struct LoadOptions {
  // Only the file's names that start so are read, without it: "bert.".
  std::string prefix;
  // Names that start with one of these may be missing or extra.
  std::vector<std::string> ignore;
};

// Reads a .safetensors file, the .index.json of a sharded checkpoint, a state
// dict from torch.save, or a folder that has one of these under its usual name.
//
// The error lists every missing, extra and misshapen name, and leaves the
// module as it was. One name of a tied tensor is enough. Parameters stay in the
// mapped file. So do those stored in 16 bits, which an export widens to f32 as
// it writes them.
absl::Status LoadWeights(const Module& module, const std::string& path,
                         const LoadOptions& options = {});

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_WEIGHTS_H_
