#include "ferry/core/frontends/torchscript/reader.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/example_sizes.h"
#include "ferry/core/frontends/sparse_calls.h"
#include "ferry/core/frontends/torchscript/assumptions.h"
#include "ferry/core/frontends/torchscript/interpreter.h"
#include "ferry/core/frontends/torchscript/outer_writes.h"
#include "ferry/core/frontends/torchscript/signature.h"

namespace ferry::torchscript {
namespace {

absl::StatusOr<const Function*> FindMethod(Archive& archive,
                                           const std::string& name) {
  const std::string& type = archive.module().text;
  FERRY_ASSIGN_OR_RETURN(const Definition definition, archive.Find(type));
  if (definition.type == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("the file does not define its class, ", type));
  }
  const ByName<Function>& methods = definition.type->methods;
  if (const auto found = methods.find(name); found != methods.end()) {
    FERRY_RETURN_IF_ERROR(found->second.status);
    if (!found->second.parameters.empty()) return &found->second;
  }
  if (methods.empty()) {
    return absl::InvalidArgumentError(
        "this is a module without code, as C++'s torch::save writes, not a "
        "model's graph\n  Trace or script the model, and save that.");
  }
  std::vector<std::string_view> names;
  for (const auto& [known, method] : methods) names.push_back(known);
  return absl::NotFoundError(absl::StrCat(
      "the module has no method '", name,
      "'; choose one with --method: ", absl::StrJoin(names, ", ")));
}

}  // namespace

bool EnterArchive(ZipArchive& zip) {
  return zip.EnterFolderOf("constants.pkl");
}

absl::StatusOr<Program> ReadProgram(ZipArchive& zip,
                                    const LoadOptions& options) {
  FERRY_ASSIGN_OR_RETURN(Archive archive, Archive::Open(zip));
  FERRY_ASSIGN_OR_RETURN(
      const Function* method,
      FindMethod(archive, options.method.empty() ? "forward" : options.method));
  Program program;
  FERRY_ASSIGN_OR_RETURN(const std::vector<Argument> arguments,
                         DeclareArguments(archive, *method, options, program));
  program.static_sizes_are_literals = options.declare != nullptr;
  Machine machine(program, archive.version());
  Interpreter interpreter(archive, machine);
  const Datum module = interpreter.LoadModule();
  DeclareResult(
      archive, machine,
      interpreter.Run(module, method->name, MakeArguments(machine, arguments)));
  if (Machine::IsRaised(machine.status())) {
    return absl::InvalidArgumentError(machine.status().message());
  }
  FERRY_RETURN_IF_ERROR(machine.status());
  FERRY_RETURN_IF_ERROR(ChooseExampleSizes(machine.builder().sizes(), program));
  HoistAssumptions(machine.builder());
  FERRY_RETURN_IF_ERROR(RemoveSparseTensors(program.graph));
  machine.recorder().RemoveUnused();
  SharedMemory memory(program.graph, machine.recorder().copies());
  FERRY_RETURN_IF_ERROR(memory.CheckWritesToCopies());
  MoveWritesOutOfRegions(program.graph, memory);
  return program;
}

}  // namespace ferry::torchscript
