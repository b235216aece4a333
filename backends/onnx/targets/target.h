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
    kLate,     // Nodes have their final neighbours, but sizes are symbolic.
    kFinal,    // Sizes are computed by nodes.
    kWritten,  // The file is written, and its functions are seen through. A row
               // can only refuse.
  };
  // The most that `pattern` and `when` need to know. `ferry inspect` does not
  // try a row on a node of which a file tells less.
  enum class Reads : uint8_t { kShapes, kElementTypes, kNoTypes };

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
  Reads reads = Reads::kShapes;
  // False if the target's runtime is right without the row, as it is without a
  // fusion. `ferry inspect` then leaves it out.
  bool is_obstacle = true;
};

// What a `Limit` is told of a file.
struct FileFacts {
  struct Port {
    std::string name;  // "the input x".
    DType dtype;
  };

  int opset = 0;
  std::vector<Port> ports;
  // Of the model and of each file of its data. Empty until they are known.
  std::vector<int64_t> file_bytes;
};

// What a runtime cannot take, of a file as a whole. It refuses an export.
struct Limit {
  std::string name, reason, seen_in;
  // What exceeds the limit, such as "opset 25"; empty if nothing does.
  std::function<std::string(const FileFacts&)> excess;
};

// The quantized forms that a runtime computes quickly, which `--precision int8`
// and `int4` choose from.
struct QuantizationSupport {
  // Products of bytes, with the activations' range taken at run time. Without
  // them, only the weight of a linear layer is quantized.
  bool dynamic_products = true;
  // Signed codes and zero points of 0 only, and no quantized bias. Calibration
  // then gives linear layers fixed ranges too.
  bool symmetric_only = false;
  // A pass of the target gives blocks of 4 or 8 bits to operators of its own.
  bool packs_blocks = false;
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
  std::vector<Limit> limits;
  QuantizationSupport quantization;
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
