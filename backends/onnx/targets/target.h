#ifndef FERRY_BACKENDS_ONNX_TARGETS_TARGET_H_
#define FERRY_BACKENDS_ONNX_TARGETS_TARGET_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ferry/backends/backend.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

// What a runtime lacks or gets wrong, and what to write instead.
struct Workaround {
  // The pass that applies it.
  enum class Stage : uint8_t {
    kBigOperators,  // Attention, rotary embedding and the norms are still
                    // whole.
    kPlain,         // The graph is plain ONNX, and is simplified afterwards.
    kLate,   // Nodes have their final neighbours, but sizes are symbolic.
    kFinal,  // Sizes are computed by nodes.
  };

  std::string name;
  std::string reason;   // "Erf gives 1 for NaN".
  std::string seen_in;  // "ONNX Runtime 1.26.0".
  Pattern pattern;
  // Whether a match is affected. If this is unset, every match is.
  std::function<bool(const Emitter&, const Match&)> when;
  // If this is unset, the export is refused, with the reason and the source
  // line. Only later rows apply to the nodes that it makes.
  std::function<Replacement(Emitter&, const Match&)> rewrite;
  Stage stage = Stage::kPlain;
};

// The runtimes that a file is made for. To make one, copy `PortableTarget()`
// and change its rows.
struct Target {
  std::string name;
  std::vector<Workaround> workarounds;
  // One that names no place runs just before settle-big-operators.
  std::vector<CustomPass> passes;
  // The device that runs the runtime itself. If it is installed, an export is
  // verified there too.
  std::string device;
  // What every export for this target should warn of.
  std::string warning;
};

// Standard operators only, in forms that ONNX Runtime's CPU provider gets
// right.
const Target& PortableTarget();
std::vector<const Target*> BuiltInTargets();

// A condition on the type of a value, for `Pattern::Where`.
inline auto OfType(DType dtype) {
  return [dtype](const Value& value) { return value.dtype() == dtype; };
}

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_TARGET_H_
