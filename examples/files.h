#ifndef FERRY_EXAMPLES_FILES_H_
#define FERRY_EXAMPLES_FILES_H_

// Reading a source file, and running an ONNX file.

#include <vector>

#include "ferry/ferry.h"

namespace ferry::examples {

inline absl::StatusOr<Program> ReadScripted(const std::string& path) {
  ferry::LoadOptions options;
  options.inputs.push_back(*ferry::InputSpec::Parse("f32[batch=2,2,8,8]"));
  absl::StatusOr<ferry::Program> source = ferry::LoadModel(path, options);
  return source;
}

inline absl::StatusOr<std::vector<ferry::HostTensor>> Classify(
    const std::string& path, const ferry::HostTensor& image) {
  const auto session =
      ferry::runtime::Session::Open(path, {.device = "cpu", .threads = 2});
  if (!session.ok()) return session.status();
  return (*session)->Run({{image}});
}

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_FILES_H_
