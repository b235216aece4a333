#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/completion_scripts.h"

namespace ferry::cli {
namespace {

struct Shell {
  std::string_view name;
  std::string (*script)(std::span<const Command>, const Extensions&);
};

constexpr Shell kShells[] = {
    {"bash", BashScript}, {"fish", FishScript}, {"zsh", ZshScript}};

Words ShellNames(const Extensions& /*extensions*/) {
  Words names;
  for (const Shell& shell : kShells) names.emplace_back(shell.name);
  return names;
}

absl::Status PrintScript(const Arguments& arguments, Console console) {
  const std::string& name = arguments.operands[0];
  const Shell* shell = std::ranges::find(kShells, name, &Shell::name);
  if (shell == std::end(kShells)) {
    return UsageError(absl::StrCat(
        "there are no completions for '", name, "'; the shells are: ",
        absl::StrJoin(ShellNames(*arguments.extensions), ", ")));
  }
  console.out << shell->script(Commands(), *arguments.extensions);
  return absl::OkStatus();
}

}  // namespace

Command CompletionCommand() {
  return {.name = "completion",
          .usage = "SHELL",
          .summary = "Prints the completion script for bash, fish or zsh.",
          .operands = 1,
          .examples =
              "source <(ferry completion bash)\n"
              "source <(ferry completion zsh)\n"
              "ferry completion fish | source",
          .run = PrintScript,
          .operand = "shell",
          .choices = ShellNames};
}

}  // namespace ferry::cli
