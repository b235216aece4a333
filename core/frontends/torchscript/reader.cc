#include "ferry/core/frontends/torchscript/reader.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/example_sizes.h"
#include "ferry/core/frontends/sparse_calls.h"
#include "ferry/core/frontends/torchscript/assumptions.h"
#include "ferry/core/frontends/torchscript/collected_views.h"
#include "ferry/core/frontends/torchscript/interpreter.h"
#include "ferry/core/frontends/torchscript/signature.h"
#include "ferry/core/frontends/writes/outer_writes.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/same_objects.h"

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

absl::Status Interpret(Archive& archive, const Function& method,
                       const std::vector<Argument>& arguments,
                       Machine& machine) {
  Program& program = machine.builder().program();
  Interpreter interpreter(archive, machine);
  const Datum module = interpreter.LoadModule();
  DeclareResult(
      archive, machine,
      interpreter.Run(module, method.name, MakeArguments(machine, arguments)));
  if (Machine::IsRaised(machine.status())) {
    return absl::InvalidArgumentError(machine.status().message());
  }
  FERRY_RETURN_IF_ERROR(machine.status());
  FERRY_RETURN_IF_ERROR(ChooseExampleSizes(machine.builder().sizes(), program));
  HoistAssumptions(machine.builder());
  FERRY_RETURN_IF_ERROR(RemoveSparseTensors(program.graph));
  machine.recorder().RemoveUnused();
  CollectViewsAfterWrites(program.graph);
  SharedMemory memory(program.graph, machine.recorder().copies());
  FERRY_RETURN_IF_ERROR(memory.CheckWritesToCopies());
  MoveWritesOutOfRegions(program.graph, memory);
  FERRY_RETURN_IF_ERROR(ShareChangesOfShape(program.graph));
  machine.builder().PinLayouts();
  return absl::OkStatus();
}

struct Reading {
  // Whether a backend with these rules could make primitives of it.
  bool CanBePrepared(const SizeRules& rules) const {
    if (!program.ok()) return false;
    absl::StatusOr<Program> elaborated = Elaborate(*program, {.rules = rules});
    return elaborated.ok() && Functionalize(*elaborated).ok();
  }

  absl::StatusOr<Program> program;
  Machine::Deferrals asked;
};

Reading Read(Archive& archive, const Function& method,
             const std::vector<Argument>& arguments, const Program& declared,
             Machine::Deferrals allowed) {
  Program program = declared.WithoutGraph();
  for (const auto& input : declared.graph.params)
    program.graph.AddParam(input->type, input->name);
  Machine machine(program, archive.version());
  machine.set_allowed(allowed);
  const absl::Status status = Interpret(archive, method, arguments, machine);
  if (!status.ok()) return {status, machine.asked()};
  return {std::move(program), machine.asked()};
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
  const auto read = [&](Machine::Deferrals allowed) {
    return Read(archive, *method, arguments, program, allowed);
  };
  if (!program.static_sizes_are_literals) return read({}).program;
  // Structure that sizes decide is left to run time if that works. Otherwise it
  // is the example's, and the export is only for sizes that agree. Many a
  // squeeze needs neither, so those are left as they are at first.
  Reading open = read({.structure = true});
  if (open.asked.squeezes && !open.CanBePrepared({})) {
    Reading wider = read({.structure = true, .squeezes = true});
    if (wider.CanBePrepared({})) return std::move(wider.program);
  }
  if (!open.asked.structure || open.CanBePrepared({.follow_sizes = true}))
    return std::move(open.program);
  return read({}).program;
}

}  // namespace ferry::torchscript
