#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SIGNATURE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SIGNATURE_H_

// How a method's arguments and result map to the flat values of a graph.

#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/frontends/load_options.h"
#include "ferry/core/frontends/torchscript/archive.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// An argument of the method, or a part of one.
struct Argument {
  // kUndefined for one that is left at its default.
  Datum::Kind kind = Datum::Kind::kUndefined;
  std::string type;         // Of a named tuple.
  std::vector<Datum> keys;  // Of a dict.
  std::vector<Argument> parts;
  const PickleValue* traced = nullptr;  // The example of a tensor.
};

// Gives `program` its inputs. Their nesting comes from the method's
// annotations, from its traced inputs and from the names in `options`: an
// argument with a default, or an optional one, is an input only if it is given.
absl::StatusOr<std::vector<Argument>> DeclareArguments(
    Archive& archive, const Function& method, const LoadOptions& options,
    Program& program);

// The values to call the method with.
std::vector<Datum> MakeArguments(Machine& machine,
                                 const std::vector<Argument>& arguments);

// Makes the leaves of `result` the outputs of the machine's program.
void DeclareResult(Archive& archive, Machine& machine, const Datum& result);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SIGNATURE_H_
