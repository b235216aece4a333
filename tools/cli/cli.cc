#include "ferry/tools/cli/cli.h"

#include <fcntl.h>
#include <unistd.h>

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
#include "ferry/tools/cli/checked_stream.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/interruption.h"
#include "ferry/tools/cli/parse.h"
#include "ferry/tools/cli/suggest.h"

namespace ferry::cli {
namespace {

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
  std::vector<Command> commands = Commands();
  if (words[0] == PublishCommand().name) commands = {PublishCommand()};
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
    const Interruption interruption(console);
    return command->run(*arguments, console);
  }
  return UsageError(absl::StrCat(arguments.status().message(),
                                 "\nUsage: ferry ", command->name, " ",
                                 command->usage));
}

int ExecuteOn(const std::vector<std::string>& words,
              const Extensions& extensions, Console console) {
  CheckedStream out(console.out, "standard output"),
      err(console.err, "standard error");
  // As on the process's own streams, lines stay in the order of their writing.
  err.tie(&out);
  absl::Status status;
  try {
    status = Dispatch(words, extensions, {out, err, console.is_process});
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    status = absl::ResourceExhaustedError("out of memory");
  }
  status.Update(out.Finish());
  status.Update(err.Finish());
  if (!status.ok()) console.err << "error: " << status.message() << "\n";
  return ExitCode(status);
}

// Otherwise the next file to be opened would take the place of a closed stream.
// Writing to it still fails.
void OccupyClosedStreams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int Execute(const std::vector<std::string>& words, const Extensions& extensions,
            std::ostream& out, std::ostream& err) {
  return ExecuteOn(words, extensions, {out, err});
}

int Main(int argc, char** argv, const Extensions& extensions) {
  OccupyClosedStreams();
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
