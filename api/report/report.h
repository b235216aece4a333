#ifndef FERRY_API_REPORT_REPORT_H_
#define FERRY_API_REPORT_REPORT_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/backends/backend.h"
#include "ferry/core/ir/program.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

// What a precision did to each weight, and what that costs at the outputs.
struct Quantization {
  struct Layer {
    std::string name;
    int bits = 0;
    int64_t block = 0;  // How many weights share a scale; 0 for a whole row.
    std::string activations;  // "float", "blocks", "dynamic" or "static".
    int64_t weights = 0, bytes = 0;
    double error = 0;  // An estimate of what this layer alone costs.
  };

  bool misses_budget() const { return error && max_error && error > max_error; }

  std::string precision;  // "int4".
  std::string metric;     // "relative L2 error".
  // Measured on the file, so it is missing until that is saved or verified.
  std::optional<double> error;
  std::optional<double> max_error;
  std::string measured_on;  // "4 held-out samples".
  std::string device;
  int64_t calibration_samples = 0;
  std::vector<Layer> layers;
};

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
  struct Weight {
    std::string name;
    std::string module;  // The first that reads it.
    DType dtype = DType::kUnknown;
    int64_t bytes = 0;
  };
  // What became of one kind of layer that ONNX can hold in a single node.
  struct Fusion {
    std::string layer;  // "attention".
    int64_t source_calls = 0;
    std::map<std::string, int64_t> nodes;  // How many, by operator.
  };

  // The format follows the name: .html, .md or .json. Except in JSON, each part
  // gets a file of its own, such as NAME.encoder_model.html.
  absl::Status Write(const std::string& path) const;
  std::string ToHtml() const;
  std::string ToMarkdown() const;
  std::string ToJson() const;

  // Records how the export ended, and gives that back.
  absl::Status Ended(const absl::Status& with);

  // Whether to gather the graph, its weights and fusions, and the error at each
  // layer, which takes longer.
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
  std::optional<Quantization> quantization;
  int64_t bytes = 0;  // Of the written file and its external data.
  std::vector<Weight> weights;
  std::vector<Fusion> fusions;
};

// An error unless `Report::Write` knows the format of this name.
absl::Status CheckReportPath(const std::string& path);

}  // namespace ferry

#endif  // FERRY_API_REPORT_REPORT_H_
