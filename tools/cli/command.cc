#include "ferry/tools/cli/command.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/suggest.h"

namespace ferry::cli {
namespace {

constexpr std::string_view kExitCodeKey = "ferry.exit_code";

struct TypedFlag {
  const Flag* flag = nullptr;  // Null if the command has none of that name.
  std::string_view name;       // With its dashes.
  std::optional<std::string_view> value;  // If it is in the same word.
};

// Reads --name, --name=value, -n or -nvalue. It takes no abbreviation, which a
// new flag could make ambiguous.
TypedFlag ReadFlag(const Command& command, std::string_view word) {
  const size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  for (const Flag& flag : command.flags) {
    if (name.starts_with("--") && name.substr(2) == flag.name) {
      if (equals == std::string_view::npos) return {&flag, name};
      return {&flag, name, word.substr(equals + 1)};
    }
    if (flag.letter != 0 && word[1] == flag.letter) {
      if (word.size() == 2) return {&flag, word};
      return {&flag, word.substr(0, 2), word.substr(2)};
    }
  }
  return {nullptr, name};
}

std::string SuggestFlag(const Command& command, std::string_view typed) {
  std::vector<std::string> names;
  names.reserve(command.flags.size());
  for (const Flag& flag : command.flags)
    names.push_back(absl::StrCat("--", flag.name));
  return DidYouMean(typed, names);
}

absl::Status WithExitCode(std::string_view message, std::string_view code) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kExitCodeKey, absl::Cord(code));
  return status;
}

}  // namespace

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
        flag == "custom-ops")
      read.push_back(value);
  }
  for (const std::string& input : read) {
    if (IsSameFile(path, input))
      return UsageError(
          absl::StrCat("writing ", path, " would replace the input ", input));
  }
  return absl::OkStatus();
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

absl::StatusOr<Arguments> ParseArguments(const Command& command,
                                         std::span<const std::string> words) {
  Arguments arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      arguments.operands.insert(arguments.operands.end(), word + 1,
                                words.end());
      break;
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      arguments.operands.push_back(*word);
      continue;
    }
    auto [flag, typed, value] = ReadFlag(command, *word);
    if (flag == nullptr) {
      return UsageError(absl::StrCat("`ferry ", command.name, "` has no flag ",
                                     *word, SuggestFlag(command, typed)));
    }
    if (flag->value.empty() && value)
      return UsageError(absl::StrCat(typed, " takes no value"));
    if (!flag->value.empty() && !value) {
      if (++word == words.end())
        return UsageError(absl::StrCat(typed, " needs a value"));
      value = *word;
    }
    const std::string_view given = value.value_or("");
    if (!flag->repeats && arguments.Get(flag->name, given) != given) {
      return UsageError(
          absl::StrCat(typed, " is given twice, with different values"));
    }
    arguments.flags.emplace(flag->name, given);
  }
  if (arguments.operands.size() != command.operands) {
    return UsageError(absl::StrCat("`ferry ", command.name, "` takes ",
                                   Counted(command.operands, "file"), ", not ",
                                   arguments.operands.size()));
  }
  return arguments;
}

std::string HelpFor(const Command& command) {
  std::string help = absl::StrCat("Usage: ferry ", command.name, " ",
                                  command.usage, "\n\n", command.summary, "\n");
  if (!command.flags.empty()) help += "\nFlags:\n";
  for (const Flag& flag : command.flags) {
    const std::string letter =
        flag.letter != 0 ? absl::StrFormat("-%c, ", flag.letter) : "";
    absl::StrAppendFormat(
        &help, "  %-28s %s\n",
        absl::StrCat(letter, "--", flag.name, " ", flag.value), flag.help);
  }
  help += "\nExamples:\n";
  for (const std::string_view example :
       absl::StrSplit(command.examples, '\n')) {
    absl::StrAppend(&help, "  ", example, "\n");
  }
  return help;
}

}  // namespace ferry::cli
