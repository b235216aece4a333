#include "ferry/tools/cli/completion_scripts.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace ferry::cli {
namespace {

constexpr Flag kHelpFlag[] = {{"help", "", "Lists the flags.", 'h'}};
constexpr Flag kProgramFlags[] = {{"help", "", "Lists the commands.", 'h'},
                                  {"version", "", "Prints the version."}};

// What may stand for a flag's value or for an operand.
struct Offer {
  enum Kind : uint8_t { kNothing, kFiles, kFolders, kOneWord, kWordList };

  Kind kind = kNothing;
  std::string words;  // Separated by spaces.
};

// An extension may have any name, and shells expand these lists.
std::string PlainWords(Words words) {
  std::erase_if(words, [](const std::string& word) {
    return !std::ranges::all_of(word, [](char c) {
      return absl::ascii_isalnum(c) || absl::StrContains("_-+.", c);
    });
  });
  return absl::StrJoin(words, " ");
}

Offer OfferFor(const Flag& flag, const Extensions& extensions) {
  if (flag.choices != nullptr) {
    return {flag.value.ends_with(",...") ? Offer::kWordList : Offer::kOneWord,
            PlainWords(flag.choices(extensions))};
  }
  if (flag.value.starts_with("FILE") || flag.value == "PATH")
    return {Offer::kFiles};
  return {flag.value == "FOLDER" ? Offer::kFolders : Offer::kNothing};
}

Offer OfferFor(const Command& command, const Extensions& extensions) {
  if (command.choices != nullptr)
    return {Offer::kOneWord, PlainWords(command.choices(extensions))};
  return {command.operands > 0 ? Offer::kFiles : Offer::kNothing};
}

std::vector<Flag> FlagsWithHelp(const Command& command) {
  return Joined({command.flags, kHelpFlag});
}

// $0 stands for the commands, and $1 for the cases.
constexpr char kBashFrame[] = R"sh(# Completions for ferry in bash.
_ferry() {
  # COMP_WORDS is also split at = and :, so take the words from the line.
  local line=$${COMP_LINE:0:COMP_POINT} typed= before= choices= start= words
  read -ra words <<<"$$line"
  if [[ $$line != *[[:space:]] ]]; then
    typed=$${words[-1]}
    unset 'words[-1]'
  fi
  before=$${words[-1]}
  if [[ $$typed == --*=* ]]; then
    before=$${typed%%=*} typed=$${typed#*=}
  fi
  if (($${#words[@]} == 1)); then
    choices='$0'
  else
    case "$${words[1]} $$before $$typed" in
$1    esac
  fi
  mapfile -t COMPREPLY < <(compgen -P "$$start" -W "$$choices" -- "$$typed")
}
complete -F _ferry ferry
)sh";

std::string BashAction(const Offer& offer) {
  switch (offer.kind) {
    case Offer::kNothing:
      return "";
    case Offer::kFiles:
      return "compopt -o default";
    case Offer::kFolders:
      return "compopt -o dirnames";
    case Offer::kOneWord:
      return absl::StrCat("choices='", offer.words, "'");
    case Offer::kWordList:
      return absl::StrCat("choices='", offer.words,
                          R"(' typed=${typed##*,} start=${2%"$typed"})");
  }
  return "";
}

std::string LongNames(std::span<const Flag> flags) {
  return absl::StrJoin(flags, " ", [](std::string* out, const Flag& flag) {
    absl::StrAppend(out, "--", flag.name);
  });
}

std::string FishQuoted(std::string_view text) {
  return absl::StrCat(
      "'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
}

std::string FishAction(const Offer& offer) {
  switch (offer.kind) {
    case Offer::kNothing:
      return "-f";
    case Offer::kFiles:
      return "-F";
    case Offer::kFolders:
      return "-f -a '(__fish_complete_directories)'";
    case Offer::kOneWord:
      return absl::StrCat("-f -a '", offer.words, "'");
    case Offer::kWordList:
      return absl::StrCat("-f -a '(__fish_append , ", offer.words, ")'");
  }
  return "";
}

std::string FishFlag(const Flag& flag, const Extensions& extensions) {
  return absl::StrCat(
      "-l ", flag.name,
      flag.letter != 0 ? " -s " + std::string{flag.letter} : "",
      flag.value.empty() ? "" : " -r " + FishAction(OfferFor(flag, extensions)),
      " -d ", FishQuoted(flag.help), "\n");
}

// $0 stands for the commands, $1 for the program's flags, and $2 for the cases.
constexpr char kZshFrame[] = R"sh(#compdef ferry
# Completions for ferry in zsh.
_ferry() {
  if ((CURRENT == 2)); then
    local -a names=($0
    )
    if [[ $$PREFIX == -* ]]; then
      _arguments$1
    else
      _describe command names
    fi
    return
  fi
  shift words
  ((CURRENT--))
  case $$words[1] in
$2  esac
}
# This file is either loaded from fpath, or sourced.
if [[ $$funcstack[1] == _ferry ]]; then _ferry "$$@"; else compdef _ferry ferry; fi
)sh";

std::string ZshQuoted(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// For a part of a specification of `_arguments`.
std::string ZshEscaped(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string ZshAction(const Offer& offer) {
  switch (offer.kind) {
    case Offer::kNothing:
      return " ";
    case Offer::kFiles:
      return "_files";
    case Offer::kFolders:
      return "_files -/";
    case Offer::kOneWord:
      return absl::StrCat("(", offer.words, ")");
    case Offer::kWordList:
      return absl::StrCat("_sequence compadd - ", offer.words);
  }
  return "";
}

constexpr char kZshNextLine[] = " \\\n        ";

std::string ZshFlags(std::span<const Flag> flags,
                     const Extensions& extensions) {
  std::string text;
  for (const Flag& flag : flags) {
    const bool has_value = !flag.value.empty();
    std::string rest = absl::StrCat("[", ZshEscaped(flag.help), "]");
    if (has_value) {
      absl::StrAppend(&rest, ":", ZshEscaped(flag.value), ":",
                      ZshAction(OfferFor(flag, extensions)));
    }
    const auto add = [&](std::string_view name, std::string_view joiner) {
      absl::StrAppend(&text, kZshNextLine,
                      ZshQuoted(absl::StrCat(flag.repeats ? "*" : "", name,
                                             has_value ? joiner : "", rest)));
    };
    add(absl::StrCat("--", flag.name), "=");
    if (flag.letter != 0) add(std::string{'-', flag.letter}, "+");
  }
  return text;
}

}  // namespace

std::string BashScript(std::span<const Command> commands,
                       const Extensions& extensions) {
  std::string names, cases;
  for (const Command& command : commands) {
    absl::StrAppend(&names, command.name, " ");
    // The subject of a case is the command, the word before, and the last word.
    const auto add = [&](std::string_view before, std::string_view typed,
                         const Offer& offer) {
      absl::SubstituteAndAppend(&cases, "      $0\\ $1\\ $2) $3 ;;\n",
                                command.name, before, typed, BashAction(offer));
    };
    for (const Flag& flag : command.flags) {
      if (flag.value.empty()) continue;
      const Offer offer = OfferFor(flag, extensions);
      add(absl::StrCat("--", flag.name), "*", offer);
      if (flag.letter != 0) add(std::string{'-', flag.letter}, "*", offer);
    }
    add("*", "-*", {Offer::kOneWord, LongNames(FlagsWithHelp(command))});
    add("*", "*", OfferFor(command, extensions));
  }
  return absl::Substitute(kBashFrame, names + LongNames(kProgramFlags), cases);
}

std::string FishScript(std::span<const Command> commands,
                       const Extensions& extensions) {
  std::string script = R"sh(# Completions for ferry in fish.
function __ferry_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
complete -c ferry -e
)sh";
  constexpr char kFirst[] = "complete -c ferry -n __ferry_command_is ";
  for (const Flag& flag : kProgramFlags)
    absl::StrAppend(&script, kFirst, FishFlag(flag, extensions));
  for (const Command& command : commands) {
    const std::string start = absl::StrCat(
        "complete -c ferry -n '__ferry_command_is ", command.name, "' ");
    absl::StrAppend(&script, kFirst, "-f -a ", command.name, " -d ",
                    FishQuoted(command.summary), "\n");
    // Files are the default. Forcing them would offer them for every flag too.
    if (const Offer offer = OfferFor(command, extensions);
        offer.kind != Offer::kFiles)
      absl::StrAppend(&script, start, FishAction(offer), "\n");
    for (const Flag& flag : FlagsWithHelp(command))
      absl::StrAppend(&script, start, FishFlag(flag, extensions));
  }
  return script;
}

std::string ZshScript(std::span<const Command> commands,
                      const Extensions& extensions) {
  std::string names, cases;
  for (const Command& command : commands) {
    absl::StrAppend(
        &names, "\n      ",
        ZshQuoted(absl::StrCat(command.name, ":", command.summary)));
    absl::StrAppend(&cases, "    ", command.name, ")\n      _arguments -S",
                    ZshFlags(FlagsWithHelp(command), extensions));
    for (size_t i = 0; i < command.operands; ++i) {
      absl::StrAppend(
          &cases, kZshNextLine,
          ZshQuoted(absl::StrCat(":", command.operand, ":",
                                 ZshAction(OfferFor(command, extensions)))));
    }
    cases += "\n      ;;\n";
  }
  return absl::Substitute(kZshFrame, names, ZshFlags(kProgramFlags, extensions),
                          cases);
}

}  // namespace ferry::cli
