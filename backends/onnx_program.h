#ifndef FERRY_BACKENDS_ONNX_PROGRAM_H_
#define FERRY_BACKENDS_ONNX_PROGRAM_H_

#include <map>
#include <string>
#include <vector>

#include "ferry/core/ir/program.h"

namespace ferry {

// A weight of f32 or of 16-bit floats, its first argument, that the writer
// changes as it streams it. A second tensor has a factor for each index of its
// first axis. The elements get the type of the output, f32 or f16.
inline constexpr OpName kStreamedConstantOp = "streamed_constant";

// The name of an optional output that its node is not to compute.
inline constexpr char kOmittedOutput[] = "(omitted)";

// A local function. Its body reads nothing from outside.
struct OnnxFunction {
  std::string op;  // "DOMAIN::Name".
  Block body;
};

// A program in the ONNX dialect, ready to be written. A node's arguments are
// its inputs, with None for an omitted one; its keyword arguments are its
// attributes; and its regions are the graphs of If (then, else) or of Loop. An
// operator "DOMAIN::Op" is of that domain; the optimizer leaves it alone, also
// if the domain is empty.
struct OnnxProgram {
  Program program;
  int opset = 0;
  // The version of each other domain, if it is not 1.
  std::map<std::string, int> domain_versions;
  std::vector<OnnxFunction> functions;
  // More functions, each a serialized FunctionProto.
  std::vector<std::string> serialized_functions;
  std::map<std::string, std::string> metadata;
  // What the user should know about an export that succeeded.
  std::vector<std::string> warnings;
  // Whether something that the source computes in f64 or i64 is computed in
  // less.
  bool loses_precision = false;
};

}  // namespace ferry

#endif  // FERRY_BACKENDS_ONNX_PROGRAM_H_
