#ifndef FERRY_EXAMPLES_EXTENSIONS_EXTENSIONS_H_
#define FERRY_EXAMPLES_EXTENSIONS_EXTENSIONS_H_

// One extension of each kind.

#include <memory>

#include "ferry/ferry.h"

namespace ferry::examples {

// An operator that a .pt2 file or a C++ model may call.
inline CustomOperator Swish() {
  return {"mylib::swish", [](const OperatorCall& call) -> Tensors {
            const Tensor x = call.tensor({0, "x"});
            return {x * (x * call.number({1, "beta"})).sigmoid()};
          }};
}

// A lowering to ONNX Runtime's own kernel, where that has the same meaning.
inline Tensors LowerGelu(const OperatorCall& call) {
  const Tensor x = call.tensor("self");
  if (call.text("approximate") != "tanh") return call.builtin();
  return OnnxOp("com.microsoft::FastGelu", {x}, /*like=*/{x});
}

// A pass that enforces a platform's policy.
inline absl::Status ForbidLoops(OnnxProgram& model) {
  absl::Status status;
  Walk(model.program.graph, [&](const Node& node) {
    if (node.Is("Loop"))
      status = absl::FailedPreconditionError("loops are not served" +
                                             Cite(node.location));
  });
  return status;
}

// A backend for devices that have opset 13 and no more.
class EdgeBackend : public Backend {
 public:
  std::string_view name() const override { return "edge"; }
  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override {
    BackendOptions older = options;
    older.opset = 13;
    return LegacyBackend().Export(source, older);
  }
};

inline Extensions MyExtensions() {
  Extensions extensions;
  extensions.AddOperator(Swish());
  extensions.ReplaceLowering("aten::gelu", LowerGelu);
  extensions.AddPass("forbid-loops", ForbidLoops);
  extensions.AddBackend(std::make_shared<EdgeBackend>());
  return extensions;
}

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_EXTENSIONS_EXTENSIONS_H_
