#ifndef FERRY_CORE_IR_PROGRAM_H_
#define FERRY_CORE_IR_PROGRAM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "ferry/core/ir/graph.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {

// How flat inputs or outputs nest in the model's own signature.
struct Tree {
  enum class Kind : uint8_t {
    kLeaf,    // A parameter or a result of the graph.
    kAbsent,  // None, or an argument whose value is built into the graph.
    kSequence,
    kDict,  // Also named tuples, dataclasses, and the arguments by name.
  };

  // The dotted path of each leaf, depth first: "past.0.1".
  std::vector<std::string> LeafPaths() const;
  bool operator==(const Tree&) const = default;

  Kind kind = Kind::kLeaf;
  std::string key;  // Its name in the dict that holds it.
  std::vector<Tree> children;
};

// A graph, with what is known about its sizes and its signature. Frontends
// make one in the ATen dialect; a backend turns it into one in the ONNX
// dialect.
struct Program {
  // A copy of everything but the graph.
  Program WithoutGraph() const;

  Block graph;
  ShapeEnv sizes;
  // Their leaves match the graph's parameters and results, in order.
  Tree inputs = {Tree::Kind::kDict};
  Tree outputs;
  // One for each parameter, or none.
  std::vector<HostTensor> examples;
  // What the capture assumed about sizes, beyond their ranges. The graph is
  // only known to be the model where these hold.
  std::vector<Cond> guards;
  std::vector<std::string> unread_guards;  // Those that `Cond` cannot express.
  // Set if the capture turned the static sizes into literals, so that none of
  // them can be made dynamic afterwards.
  bool static_sizes_are_literals = false;
};

// Unique names for the graph's outputs, none of which is an input's: the key
// path where there is one, and otherwise "output" or "output.0".
std::vector<std::string> OutputNames(const Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_IR_PROGRAM_H_
