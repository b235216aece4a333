#include "ferry/tools/cli/command.h"

#include <getopt.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/text.h"
#include "ferry/tools/cli/suggest.h"

namespace ferry::cli {
namespace {

constexpr std::string_view kExitCodeKey = "ferry.exit_code";
constexpr int kFirstLongCode = 256;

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
    if (flag == "inputs" || flag == "params" || flag == "custom-ops")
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
                                         std::vector<std::string> words) {
  // The leading characters keep the words in order, and getopt itself quiet.
  std::string letters = "-:";
  std::vector<option> options;
  for (const Flag& flag : command.flags) {
    const int code = flag.letter != 0
                         ? flag.letter
                         : kFirstLongCode + static_cast<int>(options.size());
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal.
    options.push_back({flag.name.data(),
                       flag.value.empty() ? no_argument : required_argument,
                       nullptr, code});
    if (flag.letter != 0)
      letters += std::string(1, flag.letter) + (flag.value.empty() ? "" : ":");
  }
  options.push_back({});
  words.emplace(words.begin(), command.name);
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());

  Arguments arguments;
  optind = 0;
  for (size_t at = 1; at < words.size(); at = optind) {
    const int code = getopt_long(static_cast<int>(argv.size()), argv.data(),
                                 letters.c_str(), options.data(), nullptr);
    if (code == -1) break;
    if (code == 1) {
      arguments.operands.emplace_back(optarg);
      continue;
    }
    const std::string typed = words[at].substr(0, words[at].find('='));
    if (code == ':') return UsageError(absl::StrCat(typed, " needs a value"));
    const size_t index =
        std::ranges::find(options, code, &option::val) - options.begin();
    // getopt takes abbreviations, which a new flag could make ambiguous.
    if (index >= command.flags.size() ||
        (typed.starts_with("--") && typed.substr(2) != options[index].name)) {
      return UsageError(absl::StrCat("`ferry ", command.name, "` has no flag ",
                                     code == '?' ? words[at] : typed,
                                     SuggestFlag(command, typed)));
    }
    const Flag& flag = command.flags[index];
    const std::string value = optarg != nullptr ? optarg : "";
    if (!flag.repeats && arguments.Get(flag.name, value) != value) {
      return UsageError(
          absl::StrCat(typed, " is given twice, with different values"));
    }
    arguments.flags.emplace(flag.name, value);
  }
  arguments.operands.insert(arguments.operands.end(),
                            words.begin() + std::max(optind, 1), words.end());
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
