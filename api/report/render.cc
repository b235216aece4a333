// From a report's JSON to its files.

#include "ferry/api/report/render.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/report/highlights.h"
#include "ferry/api/report/outline.h"
#include "ferry/api/report/page.h"
#include "ferry/api/report/report.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "nlohmann/json.hpp"

namespace ferry {
namespace reporting {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Row, cells, tone, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Table, header, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Point, label, error, marked)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Layer, name, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Section, id, title, lead,
                                                  table, plot, caption, legend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Outline, title, facts, tone,
                                                  verdict, reason, error,
                                                  checks, remarks, highlights,
                                                  details)

}  // namespace reporting

namespace {

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(
      std::filesystem::path(path).extension().string());
}

// `json` has been parsed or written by Ferry.
reporting::Outline OutlineOf(std::string_view json) {
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(json);
  const Json report = document.ok() ? document->root() : Json();
  reporting::Outline outline = reporting::VerdictOf(report);
  const reporting::Graphs graphs = reporting::GraphsOf(report);
  outline.highlights = {ErrorByLayer(graphs), WhereTheBytesGo(graphs),
                        WhatWasFused(graphs), WhatWasQuantized(graphs)};
  std::erase_if(outline.highlights, [](const reporting::Section& section) {
    return section.lead.empty() && section.table.rows.empty();
  });
  outline.details = reporting::DetailsOf(report);
  return outline;
}

std::string Dumped(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false,
                   nlohmann::ordered_json::error_handler_t::replace) +
         "\n";
}

std::string PageOf(std::string_view json) {
  // Without a `<`, no name can end the element that holds it.
  const auto embedded = [](std::string_view text) {
    return absl::StrReplaceAll(text, {{"<", "\\u003c"}});
  };
  return absl::StrReplaceAll(
      ReportPage(), {{"@REPORT@", embedded(json)},
                     {"@OUTLINE@", embedded(Dumped(OutlineOf(json)))}});
}

absl::Status WriteOneFile(const nlohmann::ordered_json& report,
                          const std::string& path) {
  const std::string extension = ExtensionOf(path), json = Dumped(report);
  return WriteWholeFile(path, extension == ".html" ? PageOf(json)
                              : extension == ".md" ? AsMarkdown(OutlineOf(json))
                                                   : json);
}

}  // namespace

absl::Status CheckReportPath(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".html" || extension == ".md" || extension == ".json")
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the name of a report must end in .html, .md or .json, unlike '", path,
      "'"));
}

absl::Status WriteReport(std::string_view json, const std::string& path) {
  FERRY_RETURN_IF_ERROR(CheckReportPath(path));
  // This parser limits the depth, and names the line of an error.
  FERRY_ASSIGN_OR_RETURN(const JsonDocument document,
                         JsonDocument::Parse(json));
  const auto given = nlohmann::ordered_json::parse(json, nullptr, false);
  if (!document.root()["ok"].AsBool() || !given.is_object())
    return absl::InvalidArgumentError("this is not the JSON of a report");
  auto report = nlohmann::ordered_json::parse(Report().ToJson());
  report.update(given);

  const std::string extension = ExtensionOf(path);
  const std::vector<Json> parts = document.root()["parts"].items();
  for (size_t i = 0; extension != ".json" && i < parts.size(); ++i) {
    const std::string name =
        std::filesystem::path(parts[i]["output"].text()).stem();
    nlohmann::ordered_json part = report["parts"][i];
    // A part that passed is still not written unless the whole is.
    if (part.is_object() && report["output"].is_null())
      part["output"] = nullptr;
    FERRY_RETURN_IF_ERROR(WriteOneFile(
        part, std::filesystem::path(path).replace_extension(name + extension)));
  }
  return WriteOneFile(report, path);
}

absl::Status Report::Write(const std::string& path) const {
  return WriteReport(ToJson(), path);
}

std::string Report::ToHtml() const { return PageOf(ToJson()); }

std::string Report::ToMarkdown() const {
  return AsMarkdown(OutlineOf(ToJson()));
}

}  // namespace ferry
