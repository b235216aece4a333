#ifndef FERRY_TOOLS_CLI_COMMAND_H_
#define FERRY_TOOLS_CLI_COMMAND_H_

#include <cstdint>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry {
class Extensions;
}  // namespace ferry

namespace ferry::cli {

using Words = std::vector<std::string>;
// The values that a shell offers.
using Choices = Words (*)(const Extensions&);

struct Flag {
  std::string_view name;
  // What the help calls its value; empty for a switch. Shells offer paths for
  // FILE, FILE_OR_FOLDER, FOLDER and PATH, and a list if it ends in ",...".
  std::string_view value;
  std::string_view help;
  char letter = 0;
  bool repeats = false;
  Choices choices = nullptr;
};

// What the user typed after the command's name.
struct Arguments {
  bool Has(std::string_view flag) const { return flags.contains(flag); }
  std::string Get(std::string_view flag, std::string_view fallback = "") const;
  std::vector<std::string> All(std::string_view flag) const;
  // The same with each value split at its commas, and without repeats.
  std::vector<std::string> List(std::string_view flag) const;
  // A usage error if the value is not a number.
  absl::StatusOr<int64_t> Integer(std::string_view flag,
                                  int64_t fallback) const;

  std::vector<std::string> operands;
  std::multimap<std::string, std::string, std::less<>> flags;
  const Extensions* extensions = nullptr;  // Those of this binary.
};

// A command prints nothing on `err` before it fails, so that the cause is the
// first line there.
struct Console {
  std::ostream& out;
  std::ostream& err;
  // Whether these are the process's own streams, so that its signals and its
  // terminal are the command's to handle.
  bool is_process = false;
};

struct Command {
  std::string_view name;
  std::string_view usage;  // What follows the name.
  std::string_view summary;
  size_t operands = 0;
  std::vector<Flag> flags;
  std::string_view examples;  // One on each line.
  absl::Status (*run)(const Arguments&, Console) = nullptr;
  std::string_view operand = "file";  // What an operand is.
  Choices choices = nullptr;          // For one that is no file.
};

std::vector<Command> Commands();

// Each is defined in the file of its name.
Command CompletionCommand();
Command ExportCommand();
Command InspectCommand();
Command OpsCommand();
Command ReportCommand();
Command RunCommand();
Command VerifyCommand();
// For the Python package alone, and so not among `Commands`.
Command PublishCommand();

std::vector<Flag> Joined(std::initializer_list<std::span<const Flag>> groups);

// Errors for which the program exits with 2 and with 3. Any other gives 1.
absl::Status UsageError(std::string_view message);
absl::Status DifferenceError(std::string_view message);
int ExitCode(const absl::Status& status);

// A usage error if writing `path` would replace a file that the command reads.
absl::Status CheckNotAnInput(const Arguments& arguments,
                             const std::string& path);

// An error if `path`, which the command must read more than once, is a pipe.
absl::Status CheckNotAPipe(const std::string& path);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_COMMAND_H_
