#ifndef FERRY_EXAMPLES_EXTENSIONS_TARGET_H_
#define FERRY_EXAMPLES_EXTENSIONS_TARGET_H_

// A target, and a pass at a named place.

#include "ferry/ferry.h"
#include "ferry/rewrite.h"

namespace ferry::examples {

namespace ob = onnx_backend;

// For a runtime that has no HardSwish, and no loops.
inline ob::Target TinyTarget() {
  ob::Target target = ob::PortableTarget();
  target.name = "tiny";
  const ob::Workaround rows[] = {
      {.name = "no-hard-swish",
       .reason = "HardSwish has no kernel",
       .seen_in = "tiny 2.1",
       .pattern = ob::Op(ob::kHardSwish, {"x"}),
       .rewrite =
           [](ob::Emitter& e, const ob::Match& m) {
             Value* gate = e.Like(ob::kHardSigmoid, {m["x"]},
                                  {{"alpha", 1.0 / 6}, {"beta", 0.5}});
             return e.Like(ob::kMul, {m["x"], gate});
           }},
      {.name = "no-loops",
       .reason = "it has no control flow",
       .seen_in = "tiny 2.1",
       .pattern = ob::Op({ob::kIf, ob::kLoop})},
  };
  target.workarounds.insert(target.workarounds.begin(), rows, std::end(rows));
  return target;
}

inline absl::Status DropSecondRelu(OnnxProgram& model) {
  const ob::Rules rules = {
      {"drop-second-relu", ob::Op(ob::kRelu, {ob::Op(ob::kRelu).As("first")}),
       [](ob::Emitter&, const ob::Match& m) { return m["first"]; }}};
  return ob::ApplyRules(rules, model).status();
}

inline Extensions TinyExtensions() {
  Extensions extensions;
  extensions.AddTarget(TinyTarget());
  extensions.AddPass("drop-second-relu", DropSecondRelu, {.after = "simplify"});
  return extensions;
}

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_EXTENSIONS_TARGET_H_
