#ifndef FERRY_BACKENDS_BACKEND_H_
#define FERRY_BACKENDS_BACKEND_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx_program.h"

namespace ferry {

class OperatorOverrides;
namespace onnx_backend {
struct Target;
}  // namespace onnx_backend
namespace rewrite {
class PassObserver;
}  // namespace rewrite

// Names the pass that another one runs just before, or just after.
struct PassPlace {
  std::string before, after;
};

// A user's or a target's pass. It changes the graph, or refuses it with an
// error.
struct CustomPass {
  std::string name;
  std::function<absl::Status(OnnxProgram&)> run;
  PassPlace place;
};

struct BackendOptions {
  int opset = 20;
  bool optimize = true;
  // Whether a condition that cannot be proved becomes a check in the graph.
  bool runtime_asserts = false;
  // Set when `auto` falls back to this backend. The user then asked for right
  // results at every declared size, so assumed sizes are checked in the graph.
  bool is_fallback = false;
  std::vector<std::string> keep_modules;

  // Ferry sets these. A backend only hands them on.
  const OperatorOverrides* overrides = nullptr;
  const onnx_backend::Target* target = nullptr;  // Null for `portable`.
  std::vector<CustomPass> passes;
  rewrite::PassObserver* observer = nullptr;
};

// Turns a source program into ONNX. An implementation keeps no state between
// calls, so one may serve several threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const = 0;
};

// One try of one backend.
struct Attempt {
  std::string backend;
  absl::Status status;
};

// A source that is ready for a backend: only primitive operators, no writes to
// tensors, and a type with symbolic sizes on every value.
struct Primitives {
  Program program;
  // What the user should know, such as the sizes that were assumed.
  std::vector<std::string> warnings;
};

// Ferry's own, for a user's backend to build on.
const Backend& DynamoBackend();
const Backend& LegacyBackend();

}  // namespace ferry

#endif  // FERRY_BACKENDS_BACKEND_H_
