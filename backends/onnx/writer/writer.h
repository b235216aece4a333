#ifndef FERRY_BACKENDS_ONNX_WRITER_WRITER_H_
#define FERRY_BACKENDS_ONNX_WRITER_WRITER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx_program.h"

namespace ferry {

class StagingFolder;

struct WriteOptions {
  // Puts the weights in PATH.data even if the model fits in one file.
  bool external_data = false;
  // Records the author's file, line and code in each node.
  bool source_locations = false;
  // Adds what ONNX's own shape inference finds.
  bool infer_shapes = false;
  // Told which share of the weights is written; from any thread, one at a time.
  std::function<void(double)> progress;
  std::string data_suffix = ".data";
  // Told the size of each file before any is written. An error stops the
  // writing.
  std::function<absl::Status(const std::vector<int64_t>&)> admit;
};

// The first model that is written waits some 20 ms for ONNX to build its table
// of operators, unless another thread has called this.
void PrepareChecker();

// A model that is completely written and has passed ONNX's checker, but is not
// at its path yet. Unless it is published, nothing of it is left behind.
class StagedModel {
 public:
  // The same program and options always give the same bytes.
  static absl::StatusOr<StagedModel> Write(const OnnxProgram& program,
                                           const std::string& path,
                                           const WriteOptions& options = {});
  StagedModel(StagedModel&&) noexcept;
  ~StagedModel();

  // Where it can be read until it is published.
  std::string staged_path() const;
  bool has_external_data() const { return names_.size() > 1; }
  int64_t byte_size() const { return byte_size_; }  // Of both files.

  // Why shape inference failed, if it was asked for and did.
  const std::string& warning() const { return warning_; }

  // Replaces whatever is at the path. On failure, that is left whole.
  absl::Status Publish();

 private:
  StagedModel();

  std::unique_ptr<StagingFolder> folder_;
  std::vector<std::string> names_;  // The model's is last.
  int64_t byte_size_ = 0;
  std::string warning_;
};

}  // namespace ferry

#endif  // FERRY_BACKENDS_ONNX_WRITER_WRITER_H_
