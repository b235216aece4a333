#include "ferry/tools/cli/obstacles.h"

#include <algorithm>
#include <filesystem>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/choices.h"
#include "ferry/tools/cli/describe.h"

namespace ferry::cli {
namespace {

constexpr Flag kObstacleFlags[] = {
    {.name = "target",
     .value = "NAME",
     .help =
         "Lists instead what stands in the way of an ONNX file in that target.",
     .choices = TargetChoices},
    {"strict", "",
     "With --target: fails on an obstacle, or on anything not judged."},
    {"verbose", "", "With --target: lists every node."},
    {"json", "", "With --target: prints the result as JSON, also on failure."},
};

// Control characters in a model's names must not start a line, or steer the
// terminal.
std::string AsPlainText(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // In UTF-8, the second block of control characters starts with 0xC2.
    const bool wide =
        byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    if (wide || absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(
          &plain, "\\x%02x",
          wide ? static_cast<unsigned char>(text[++i]) : byte);
    } else {
      plain += text[i];
    }
  }
  return plain;
}

std::string DescribeNodes(const std::vector<Inspection::FileNode>& nodes,
                          bool verbose) {
  std::vector<std::string> lines;
  lines.reserve(nodes.size());
  for (const auto& [name, op, location] : nodes) {
    std::string line = absl::StrCat(name, " (", op, ")");
    if (!location.file.empty())
      absl::StrAppend(&line, " at ", location.file, ":", location.line);
    if (!location.code.empty())
      absl::StrAppend(&line, ": ",
                      location.code.substr(0, location.code.find('\n')));
    lines.push_back(AsPlainText(line));
  }
  return Listed("    ", lines, verbose);
}

std::string DescribeObstacle(const Inspection::Obstacle& obstacle,
                             bool verbose) {
  constexpr std::string_view kRemedies[] = {
      "An export with Ferry rewrites this.",
      "An export with Ferry declares the sizes that avoid this.",
      "Ferry has no rewrite, and refuses an export that needs this.",
      "Without shapes, it is not known whether an export with Ferry rewrites "
      "this."};
  return absl::StrCat("\n", obstacle.row, ": ",
                      obstacle.nodes.empty()
                          ? AsPlainText(obstacle.excess)
                          : Counted(obstacle.nodes.size(), "node"),
                      "\n  ", obstacle.reason,
                      obstacle.seen_in.empty()
                          ? ""
                          : absl::StrCat(" (seen in ", obstacle.seen_in, ")"),
                      ".\n  ", kRemedies[static_cast<int>(obstacle.remedy)],
                      "\n", DescribeNodes(obstacle.nodes, verbose));
}

std::string DescribeNotJudged(const Inspection::NotJudged& group,
                              bool verbose) {
  constexpr std::string_view kCauses[] = {
      "the file gives no type for an operand or a result",
      "the file gives no rank for an operand or a result",
      "a size matters that the file does not relate to its inputs",
      "the operator is not ONNX's, or does not fit ONNX's definition"};
  return absl::StrCat(
      "\nNot judged: ", Counted(group.nodes.size(), "node"), ", since ",
      kCauses[static_cast<int>(group.missing)], ".\n",
      group.rows.empty()
          ? ""
          : absl::StrCat("  Rows left open: ", absl::StrJoin(group.rows, ", "),
                         ".\n"),
      DescribeNodes(group.nodes, verbose));
}

std::string Headline(const Inspection& inspection) {
  return absl::StrCat(
      inspection.source, " has ",
      inspection.obstacles.empty()
          ? "no obstacle"
          : Counted(inspection.obstacles.size(), "obstacle"),
      " for the target ", inspection.target,
      inspection.not_judged.empty() ? "" : ", but some nodes were not judged");
}

std::string DescribeInspection(const Inspection& inspection, bool verbose) {
  std::string text = Headline(inspection) + ".\n";
  if (!inspection.made_for.empty()) {
    absl::StrAppend(
        &text, "Ferry made it for ", AsPlainText(inspection.made_for),
        ", whose guards around operators are taken to be in place.\n");
  }
  if (!inspection.warning.empty())
    absl::StrAppend(&text, "Note: ", inspection.warning, ".\n");
  for (const Inspection::Obstacle& obstacle : inspection.obstacles)
    text += DescribeObstacle(obstacle, verbose);
  for (const Inspection::NotJudged& group : inspection.not_judged)
    text += DescribeNotJudged(group, verbose);
  return text;
}

absl::StatusOr<Inspection> InspectOperand(const Arguments& arguments) {
  const std::string &path = arguments.operands[0],
                    name = arguments.Get("target");
  if (const absl::Status status =
          CheckOptions({.extensions = arguments.extensions, .target = name});
      !status.ok()) {
    return UsageError(status.message());
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return UsageError(absl::StrCat("--target needs an ONNX file, but ", path,
                                   " is a folder"));
  const Overrides overrides(arguments.extensions);
  absl::StatusOr<Inspection> inspection =
      InspectFile(path, *overrides.FindTarget(name), overrides.targets());
  if (inspection.ok() ||
      !inspection.status().message().ends_with("is not an ONNX model"))
    return inspection;
  return absl::InvalidArgumentError(
      absl::StrCat(inspection.status().message(),
                   "\nFor a source model, `ferry export --target ", name,
                   "` names what stands in the way."));
}

}  // namespace

std::span<const Flag> ObstacleFlags() { return kObstacleFlags; }

absl::Status ListObstacles(const Arguments& arguments, Console console) {
  const absl::StatusOr<Inspection> found = InspectOperand(arguments);
  absl::Status status = found.status();
  if (found.ok() && arguments.Has("strict") &&
      !(found->obstacles.empty() && found->not_judged.empty()))
    status = absl::FailedPreconditionError(Headline(*found));
  if (arguments.Has("json")) {
    console.out << found
                       .value_or(Inspection{.source = arguments.operands[0],
                                            .target = arguments.Get("target")})
                       .ToJson(status, ExitCode(status));
  } else if (found.ok()) {
    console.out << DescribeInspection(*found, arguments.Has("verbose"));
  }
  return status;
}

}  // namespace ferry::cli
