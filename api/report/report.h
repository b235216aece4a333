#ifndef FERRY_API_REPORT_REPORT_H_
#define FERRY_API_REPORT_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/backends/backend.h"
#include "ferry/core/ir/program.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

// What happened in one export, for people and for programs. docs/report.md has
// the JSON form.
struct Report {
  struct Port {
    std::string name;
    Type type;
  };
  struct Unsupported {
    std::string op;
    std::vector<Location> uses;
  };
  struct GraphNode {
    std::string name, op, type;
    Location location;
    std::vector<size_t> reads;  // Indices of earlier nodes.
  };

  // The format follows the name: .html, .md or .json. Except in JSON, each part
  // gets a file of its own, such as NAME.encoder_model.html.
  absl::Status Write(const std::string& path) const;
  std::string ToHtml() const;
  std::string ToMarkdown() const;
  std::string ToJson() const;

  // Records how the export ended, and gives that back.
  absl::Status Ended(const absl::Status& with);

  // Whether to gather the graph and the error at each layer, which takes
  // longer.
  bool detailed = true;
  std::string source;  // What to call the model.
  std::string output;  // Empty unless the file was written.
  absl::Status status;
  int exit_code = 0;
  int opset = 0;
  std::vector<Attempt> attempts;
  std::vector<std::string> warnings;
  std::vector<Assumption> assumptions;
  std::vector<Port> inputs, outputs;
  std::vector<std::string>
      sizes;  // The conditions under which it is the model.
  std::vector<Unsupported> unsupported;
  std::optional<Verification> verification;
  std::vector<GraphNode> graph;  // The export's, or else the source's.
  // For a checkpoint. The members above describe the folder's last graph, and
  // `parts` those before it, whose `output` is their name in the folder.
  std::string task;
  std::vector<Report> parts;
  std::string target;  // Empty for `portable`.
};

// An error unless `Report::Write` knows the format of this name.
absl::Status CheckReportPath(const std::string& path);

}  // namespace ferry

#endif  // FERRY_API_REPORT_REPORT_H_
