#ifndef FERRY_BACKENDS_BACKEND_H_
#define FERRY_BACKENDS_BACKEND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/onnx_program.h"

namespace ferry {

class OperatorOverrides;

struct BackendOptions {
  int opset = 20;
  bool optimize = true;
  // Whether a condition that cannot be proved becomes a check in the graph.
  bool runtime_asserts = false;
  // Set when `auto` falls back to this backend. The user then asked for right
  // results at every declared size, so assumed sizes are checked in the graph.
  bool is_fallback = false;
  std::vector<std::string> keep_modules;
  const OperatorOverrides* overrides = nullptr;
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

// Ferry's own, for a user's backend to build on.
const Backend& DynamoBackend();
const Backend& LegacyBackend();

}  // namespace ferry

#endif  // FERRY_BACKENDS_BACKEND_H_
