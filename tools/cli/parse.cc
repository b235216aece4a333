#include "ferry/tools/cli/parse.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/suggest.h"

namespace ferry::cli {
namespace {

std::string SuggestFlag(const Command& command, std::string_view typed) {
  std::vector<std::string> names;
  names.reserve(command.flags.size());
  for (const Flag& flag : command.flags)
    names.push_back(absl::StrCat("--", flag.name));
  return DidYouMean(typed, names);
}

std::unique_ptr<CLI::App> NewApp(std::string_view summary,
                                 std::string_view usage) {
  auto app = std::make_unique<CLI::App>(std::string(summary), "ferry");
  app->set_help_flag();
  app->usage(absl::StrCat("Usage: ferry ", usage));
  app->get_formatter()->enable_footer_formatting(false);
  app->get_formatter()->enable_description_formatting(false);
  return app;
}

std::unique_ptr<CLI::App> AppFor(const Command& command) {
  auto app =
      NewApp(command.summary, absl::StrCat(command.name, " ", command.usage));
  app->footer(
      absl::StrCat("Examples:\n  ",
                   absl::StrReplaceAll(command.examples, {{"\n", "\n  "}})));
  app->option_defaults()->group("Flags")->take_all();
  for (const Flag& flag : command.flags) {
    const std::string names =
        absl::StrCat(flag.letter != 0 ? std::string{'-', flag.letter, ','} : "",
                     "--", flag.name);
    CLI::Option* option =
        flag.value.empty()
            ? app->add_flag(names)->disable_flag_override()->take_all()
            : app->add_option(names)->option_text(std::string(flag.value));
    option->description(std::string(flag.help));
  }
  return app;
}

// CLI11 takes its words from the back, and reads `--name=` as if the value
// followed.
std::vector<std::string> InParsingOrder(std::span<const std::string> words) {
  std::vector<std::string> split;
  for (const std::string& word : words) {
    const bool empty_value =
        word.starts_with("--") && word.find('=') == word.size() - 1;
    split.push_back(word.substr(0, word.size() - (empty_value ? 1 : 0)));
    if (empty_value) split.emplace_back();
  }
  std::ranges::reverse(split);
  return split;
}

}  // namespace

absl::StatusOr<Arguments> ParseArguments(const Command& command,
                                         std::span<const std::string> words) {
  const std::unique_ptr<CLI::App> app = AppFor(command);
  app->allow_extras();
  try {
    app->parse(InParsingOrder(words));
  } catch (const CLI::ParseError& error) {
    const std::string message = error.what();
    if (message.ends_with(" missing"))
      return UsageError(absl::StrCat(words.back(), " needs a value"));
    if (message.ends_with("flag override"))
      return UsageError(absl::StrCat("--", message.substr(0, message.find(' ')),
                                     " takes no value"));
    return UsageError(message);
  }
  Arguments arguments;
  bool only_files = false;
  for (const std::string& word : app->remaining()) {
    if (only_files || word.size() < 2 || !word.starts_with('-')) {
      arguments.operands.push_back(word);
    } else if (word == "--") {
      only_files = true;
    } else {
      return UsageError(
          absl::StrCat("`ferry ", command.name, "` has no flag ", word,
                       SuggestFlag(command, word.substr(0, word.find('=')))));
    }
  }
  for (const Flag& flag : command.flags) {
    for (const std::string& value :
         app->get_option(absl::StrCat("--", flag.name))->results()) {
      if (!flag.repeats && arguments.Get(flag.name, value) != value)
        return UsageError(absl::StrCat(
            "--", flag.name, " is given twice, with different values"));
      arguments.flags.emplace(flag.name, value);
    }
  }
  if (arguments.operands.size() != command.operands) {
    return UsageError(absl::StrCat("`ferry ", command.name, "` takes ",
                                   Counted(command.operands, command.operand),
                                   ", not ", arguments.operands.size()));
  }
  return arguments;
}

std::string HelpFor(const Command& command) { return AppFor(command)->help(); }

std::string Overview(std::span<const Command> commands) {
  const std::unique_ptr<CLI::App> app =
      NewApp("Ferry exports neural networks to ONNX.", "COMMAND ...");
  app->footer("`ferry COMMAND --help` lists the flags of a command.");
  for (const Command& command : commands)
    app->add_subcommand(std::string(command.name), std::string(command.summary))
        ->group("Commands");
  return app->help();
}

}  // namespace ferry::cli
