#include "ferry/tools/cli/cli.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <new>
#include <ostream>
#include <span>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/parse.h"
#include "ferry/tools/cli/suggest.h"

namespace ferry::cli {
namespace {

std::vector<Command> Commands() {
  return {
      ExportCommand(),  VerifyCommand(), RunCommand(),
      InspectCommand(), OpsCommand(),
  };
}

bool AsksForHelp(const std::string& word) {
  return word == "--help" || word == "-h";
}

absl::Status Dispatch(const std::vector<std::string>& words,
                      const Extensions& extensions, Console console) {
  if (words.empty())
    return UsageError(
        absl::StrCat("no command is given\n", Overview(Commands())));
  if (AsksForHelp(words[0]) || words[0] == "help" || words[0] == "--version") {
    console.out << (words[0] == "--version"
                        ? absl::StrCat("ferry ", kVersion, "\n")
                        : Overview(Commands()));
    return absl::OkStatus();
  }
  const std::vector<Command> commands = Commands();
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    std::vector<std::string> names;
    names.reserve(commands.size());
    for (const Command& each : commands) names.emplace_back(each.name);
    return UsageError(absl::StrCat("there is no command '", words[0], "'",
                                   DidYouMean(words[0], names), "\n",
                                   Overview(Commands())));
  }
  if (std::ranges::any_of(words, AsksForHelp)) {
    console.out << HelpFor(*command);
    return absl::OkStatus();
  }
  absl::StatusOr<Arguments> arguments =
      ParseArguments(*command, std::span(words).subspan(1));
  if (arguments.ok()) {
    arguments->extensions = &extensions;
    return command->run(*arguments, console);
  }
  return UsageError(absl::StrCat(arguments.status().message(),
                                 "\nUsage: ferry ", command->name, " ",
                                 command->usage));
}

int ExecuteOn(const std::vector<std::string>& words,
              const Extensions& extensions, Console console) {
  absl::Status status;
  try {
    status = Dispatch(words, extensions, console);
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    status = absl::ResourceExhaustedError("out of memory");
  }
  if (!status.ok()) console.err << "error: " << status.message() << "\n";
  return ExitCode(status);
}

}  // namespace

int Execute(const std::vector<std::string>& words, const Extensions& extensions,
            std::ostream& out, std::ostream& err) {
  return ExecuteOn(words, extensions, {out, err});
}

int Main(int argc, char** argv, const Extensions& extensions) {
  // `bazel run` starts in the runfiles, but relative paths are the caller's.
  std::error_code error;
  const char* caller = std::getenv("BUILD_WORKING_DIRECTORY");
  if (caller != nullptr && std::filesystem::current_path(error).string().find(
                               ".runfiles") != std::string::npos) {
    std::filesystem::current_path(caller, error);
  }
  // A file that grows past its limit then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  return ExecuteOn({argv + std::min(argc, 1), argv + argc}, extensions,
                   {std::cout, std::cerr, true});
}

}  // namespace ferry::cli
