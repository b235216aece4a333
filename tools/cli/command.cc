#include "ferry/tools/cli/command.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/api/tooling.h"

namespace ferry::cli {
namespace {

constexpr std::string_view kExitCodeKey = "ferry.exit_code";

absl::Status WithExitCode(std::string_view message, std::string_view code) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kExitCodeKey, absl::Cord(code));
  return status;
}

}  // namespace

std::vector<Command> Commands() {
  return {ExportCommand(),    VerifyCommand(), RunCommand(),
          InspectCommand(),   ReportCommand(), OpsCommand(),
          CompletionCommand()};
}

absl::Status UsageError(std::string_view message) {
  return WithExitCode(message, "2");
}
absl::Status DifferenceError(std::string_view message) {
  return WithExitCode(message, "3");
}

int ExitCode(const absl::Status& status) {
  if (status.ok()) return 0;
  const std::optional<absl::Cord> code = status.GetPayload(kExitCodeKey);
  return code ? (*code)[0] - '0' : 1;
}

absl::Status CheckNotAnInput(const Arguments& arguments,
                             const std::string& path) {
  std::vector<std::string> read = arguments.operands;
  for (const auto& [flag, value] : arguments.flags) {
    if (flag == "inputs" || flag == "expected" || flag == "params" ||
        flag == "custom-ops" || flag == "calibration")
      read.push_back(value);
  }
  for (const std::string& input : read) {
    if (IsSameFile(path, input))
      return UsageError(
          absl::StrCat("writing ", path, " would replace the input ", input));
  }
  return absl::OkStatus();
}

absl::Status CheckNotAPipe(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_fifo(path, ignored))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path, " is a pipe, but must be read twice; save it to a file first"));
}

std::string Arguments::Get(std::string_view flag,
                           std::string_view fallback) const {
  const auto found = flags.find(flag);
  return found == flags.end() ? std::string(fallback) : found->second;
}

std::vector<std::string> Arguments::All(std::string_view flag) const {
  std::vector<std::string> values;
  for (auto [each, end] = flags.equal_range(flag); each != end; ++each)
    values.push_back(each->second);
  return values;
}

std::vector<std::string> Arguments::List(std::string_view flag) const {
  std::vector<std::string> items;
  for (const std::string& value : All(flag)) {
    for (std::string_view item : absl::StrSplit(value, ',')) {
      item = absl::StripAsciiWhitespace(item);
      if (std::ranges::count(items, item) == 0) items.emplace_back(item);
    }
  }
  return items;
}

std::vector<Flag> Joined(std::initializer_list<std::span<const Flag>> groups) {
  std::vector<Flag> flags;
  for (const std::span<const Flag> group : groups)
    flags.insert(flags.end(), group.begin(), group.end());
  return flags;
}

absl::StatusOr<int64_t> Arguments::Integer(std::string_view flag,
                                           int64_t fallback) const {
  int32_t value = 0;
  if (!Has(flag)) return fallback;
  if (absl::SimpleAtoi(Get(flag), &value)) return value;
  return UsageError(
      absl::StrCat("--", flag, " takes a whole number, not '", Get(flag), "'"));
}

}  // namespace ferry::cli
