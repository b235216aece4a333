#ifndef FERRY_BACKENDS_BACKEND_H_
#define FERRY_BACKENDS_BACKEND_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/onnx_program.h"

namespace ferry {

struct BackendOptions {
  int opset = 20;
  bool optimize = true;
};

// Turns a source program into ONNX. An implementation keeps no state between
// calls, so one may serve several threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  // kFailedPrecondition means that the model contradicts how its sizes were
  // declared, so that no backend can export it correctly.
  virtual absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const = 0;
};

}  // namespace ferry

#endif  // FERRY_BACKENDS_BACKEND_H_
