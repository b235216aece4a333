#include "ferry/tools/cli/rename.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"

namespace ferry::cli {
namespace {

std::vector<std::string> NamesOfInputs(const Program& program) {
  std::vector<std::string> names;
  names.reserve(program.graph.params.size());
  for (const auto& input : program.graph.params) names.push_back(input->name);
  return names;
}

// A flat signature whose first names are `wanted`, and the others `current`.
absl::StatusOr<Tree> Renamed(std::span<const std::string> wanted,
                             std::vector<std::string> current,
                             std::string_view noun,
                             std::set<std::string> taken) {
  if (wanted.size() > current.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Counted(wanted.size(), "name"), " for ",
                     Counted(current.size(), noun)));
  }
  std::ranges::copy(wanted, current.begin());
  Tree tree = {Tree::Kind::kDict};
  for (const std::string& name : current) {
    if (name.empty()) return absl::InvalidArgumentError("a name is empty");
    if (!taken.insert(name).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("two inputs or outputs would be named '", name, "'"));
    }
    tree.children.push_back({.key = name});
  }
  return tree;
}

}  // namespace

absl::Status RenameInputs(std::span<const std::string> names,
                          Program& program) {
  if (names.empty()) return absl::OkStatus();
  FERRY_ASSIGN_OR_RETURN(program.inputs,
                         Renamed(names, NamesOfInputs(program), "input", {}));
  for (size_t i = 0; i < names.size(); ++i) {
    Value& input = *program.graph.params[i];
    if (input.name != names[i] && IsSizeInput(program, input)) {
      return absl::InvalidArgumentError(absl::StrCat(
          input.name, " is a dynamic size, so it must keep its name"));
    }
    input.name = names[i];
  }
  return absl::OkStatus();
}

absl::Status RenameOutputs(std::span<const std::string> names,
                           Program& program) {
  if (names.empty()) return absl::OkStatus();
  const std::vector<std::string> inputs = NamesOfInputs(program);
  FERRY_ASSIGN_OR_RETURN(program.outputs,
                         Renamed(names, OutputNames(program), "output",
                                 {inputs.begin(), inputs.end()}));
  return absl::OkStatus();
}

}  // namespace ferry::cli
