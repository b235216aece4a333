// Lays an outline out as Markdown. A table stands in for each plot.

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/report/outline.h"
#include "ferry/api/report/phrases.h"

namespace ferry::reporting {
namespace {

constexpr size_t kPlottedRows = 6, kOpenRemarks = 4;

// Names from the model stay text, whatever they hold.
std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\n') {
      escaped += "<br>";
    } else if (std::string_view("\\`*_[]<>|&#!~$").find(c) !=
               std::string_view::npos) {
      escaped += {'\\', c};
    } else if (c != '\r') {
      escaped += c;
    }
  }
  return escaped;
}

std::string Paragraph(std::string_view text) {
  return text.empty() ? "" : absl::StrCat("\n", Escaped(text), "\n");
}

// No line of an indented block can end it, as one could a fence.
std::string Verbatim(std::string_view text) {
  return text.empty() ? ""
                      : absl::StrCat("\n    ",
                                     absl::StrReplaceAll(
                                         text, {{"\n", "\n    "}, {"\r", ""}}),
                                     "\n");
}

std::string Folded(std::string_view summary, std::string_view content) {
  return absl::StrCat(
      "\n<details><summary>",
      absl::StrReplaceAll(
          summary, {{"&", "&amp;"}, {"<", "&lt;"}, {"\n", " "}, {"\r", " "}}),
      "</summary>\n", content, "\n</details>\n");
}

std::string Tabulated(const Table& table) {
  if (table.rows.empty()) return "";
  const auto line = [](const std::vector<std::string>& cells) {
    const auto cell = [](std::string* out, const std::string& each) {
      out->append(Escaped(each));
    };
    return absl::StrCat("| ", absl::StrJoin(cells, " | ", cell), " |\n");
  };
  std::string text = "\n";
  if (!table.header.empty())
    text += line(table.header) + line({table.header.size(), "---"});
  for (const Row& row : table.rows) {
    text += table.header.empty() ? "- " + Escaped(row.cells[0]) + "\n"
                                 : line(row.cells);
  }
  return text;
}

std::string Remarks(const Table& remarks) {
  if (remarks.rows.size() <= kOpenRemarks) return Tabulated(remarks);
  const auto cut = remarks.rows.begin() + kOpenRemarks - 1;
  return Tabulated({.rows = {remarks.rows.begin(), cut}}) +
         Folded(absl::StrCat(remarks.rows.end() - cut, " more"),
                Tabulated({.rows = {cut, remarks.rows.end()}}));
}

// The worst layers, in the model's order.
Table WorstLayers(const std::vector<Layer>& plot) {
  std::vector<std::pair<const Layer*, const Point*>> worst;
  worst.reserve(plot.size());
  for (const Layer& layer : plot) {
    worst.emplace_back(
        &layer, &*std::ranges::max_element(layer.points, {}, &Point::error));
  }
  std::ranges::stable_sort(worst, std::greater(),
                           [](const auto& each) { return each.second->error; });
  worst.resize(std::min(worst.size(), kPlottedRows));
  std::ranges::sort(worst);
  Table table = {{worst.size() < plot.size()
                      ? absl::StrCat("The worst of ", plot.size(), " layers")
                      : "Layer",
                  "Worst at", "Error"}};
  for (const auto& [layer, point] : worst)
    table.rows.push_back(
        {{layer->name, point->label, ErrorText(point->error)}});
  return table;
}

}  // namespace

std::string AsMarkdown(const Outline& outline) {
  std::string text = absl::StrCat(
      "# ", Escaped(outline.title), "\n",
      Paragraph(absl::StrJoin(outline.facts, " · ")), "\n## ", outline.verdict,
      "\n", Paragraph(outline.reason), Verbatim(outline.error),
      Tabulated(outline.checks), Remarks(outline.remarks));
  for (const Section& section : outline.highlights) {
    absl::StrAppend(&text, "\n## ", section.title, "\n",
                    Paragraph(section.lead), Tabulated(section.table),
                    Paragraph(section.caption),
                    Tabulated(WorstLayers(section.plot)));
  }
  if (!outline.details.empty()) text += "\n## Details\n";
  for (const Section& section : outline.details) {
    text += Folded(absl::StrCat(section.title, " (", section.lead, ")"),
                   Tabulated(section.table));
  }
  return text;
}

}  // namespace ferry::reporting
