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

// What an export relies on without proof, because it held for the example.
struct Assumption {
  std::string text;
  LocationPtr location;
};

// How a backend treats what the declared sizes leave open.
struct SizeRules {
  // Takes the example's answer to a question about sizes, instead of refusing.
  bool follow_sizes = false;
  // The same for a plain `if` on the value of a tensor.
  bool follow_values = false;
  // Whether the graph checks, when it runs, the answers taken about sizes, and
  // whether it also checks every other condition that is not proved.
  bool check_answers = false;
  bool check_all = false;
};

// What an example size of 0 or 1 means on an axis that is declared dynamic.
enum class SizeOblivious : uint8_t {
  kAuto,  // kOn if there is such an axis, and otherwise kOff.
  kOff,   // The size is taken as fixed, so the declaration is an error.
  kOn,    // It stays symbolic, and broadcasts as any other size does.
  // As kOn, and an optional question (SymBool::Or) that cannot be proved takes
  // its default answer, which adds no condition on the sizes.
  kHalf,
};

// One call of a submodule, as its author wrote it.
struct ModuleCall {
  std::string path;
  std::vector<Value*> inputs, outputs;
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
  std::vector<Condition> guards;
  std::vector<std::string>
      unread_guards;  // Those that `Condition` cannot express.
  // Set if the capture turned the static sizes into literals, so that none of
  // them can be made dynamic afterwards.
  bool static_sizes_are_literals = false;
  // Where the source records them.
  std::vector<ModuleCall> calls;

  SizeRules rules;
  std::vector<Assumption> assumptions;
  // Set by elaboration. Only such a program may call `ferry::` primitives,
  // which trust their arguments.
  bool is_elaborated = false;
  // Whether a 16-bit weight that is only ever converted to f32 stands for an
  // f32 weight, which an export then stores in its place.
  bool widens_weights = false;
};

// Unique names for the graph's outputs, none of which is an input's: the key
// path where there is one, and otherwise "output" or "output.0".
std::vector<std::string> OutputNames(const Program& program);

// The dynamic axes whose example size is 0 or 1, as "x:0".
std::vector<std::string> AxesOfSizeZeroOrOne(const Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_IR_PROGRAM_H_
