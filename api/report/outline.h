#ifndef FERRY_API_REPORT_OUTLINE_H_
#define FERRY_API_REPORT_OUTLINE_H_

// What a report says to people, in order. The page and the Markdown only lay
// this out, so the two cannot disagree. It is made from the report's JSON,
// which the Python package adds to.

#include <string>
#include <vector>

#include "ferry/core/io/json.h"

namespace ferry::reporting {

// A tone is an outcome as the JSON spells it, or empty for none.
inline constexpr char kPassed[] = "passed", kNotChecked[] = "not_checked",
                      kDiffers[] = "differs";

struct Row {
  std::vector<std::string> cells;
  std::string tone;  // Of the last cell.
  double share = 0;  // From 0 to 1, drawn as a bar.
};

struct Table {
  std::vector<std::string> header;  // Empty for a plain list.
  std::vector<Row> rows;
};

struct Point {
  std::string label;
  double error = 0;
  bool marked = false;
};

// The points of one block of the model, such as "model.layers.3".
struct Layer {
  std::string name;
  std::vector<Point> points;
};

struct Section {
  std::string id, title, lead;
  Table table;
  std::vector<Layer> plot;
  std::string caption;  // What the plot shows, unless the lead says it.
  std::string legend;   // What its marked points are, if it has any.
};

struct Outline {
  std::string title;
  std::vector<std::string> facts;
  std::string tone, verdict, reason;
  std::string error;  // What follows its first line, which is the reason.
  Table checks;
  Table remarks;
  std::vector<Section> highlights;
  std::vector<Section> details;  // Folded away.
};

// An outline without its sections.
Outline VerdictOf(Json report);
std::vector<Section> DetailsOf(Json report);

std::string AsMarkdown(const Outline& outline);

}  // namespace ferry::reporting

#endif  // FERRY_API_REPORT_OUTLINE_H_
