#ifndef FERRY_RUNTIME_VERIFY_THRESHOLDS_H_
#define FERRY_RUNTIME_VERIFY_THRESHOLDS_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/eval/apply.h"
#include "ferry/runtime/options.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// What may send a comparison the other way: the numbers and the inputs that its
// operands are computed from.
struct ComparisonSources {
  std::vector<double> constants;  // The nearest first.
  std::vector<size_t> inputs;     // Of the source.
  bool reads_sizes = false;
  bool is_deep = false;  // It is also computed from what lies further back.
};

// Follows which sides the trials have reached of each comparison and each bound
// of a clamp, in the source and in the export.
class Thresholds {
 public:
  struct SeenResults {
    // For the result of a comparison.
    static SeenResults Of(const HostTensor& flags);
    static SeenResults Of(const HostTensor& x, double bound);
    void Add(const SeenResults& other);

    bool above = false, below = false;
    std::optional<double> constant;
  };
  // For each threshold of the export.
  using ExportSides = std::vector<SeenResults>;

  // `pairing` must outlive this.
  explicit Thresholds(const Pairing& pairing);

  // For each primitive of the source, and then for the node that it is part of.
  void SeePrimitive(const Node& primitive, const eval::Invocation& call,
                    const Arg& result);
  void SeeNode(const Node& node);

  // A run of the export works on a copy, so that it can go beside the source's.
  ExportSides CopyExportSides() const;
  void SeeExport(const runtime::ExecutedNode& node, ExportSides& sides) const;
  void MergeExportSides(const ExportSides& sides);

  // Runs on empty inputs do not count, as they leave nothing to compare.
  void set_counting(bool counting) { counting_ = counting; }

  // Grows as runs reach more of the source.
  size_t size() const { return thresholds_.size(); }
  bool HasBothSides(size_t index) const;
  ComparisonSources SourcesOf(size_t index) const;

 private:
  struct Threshold {
    const Node* source = nullptr;
    std::string value;  // In the export, if `source` is null.
    SeenResults sides;
  };

  void Merge(size_t index, const SeenResults& sides);
  ComparisonSources SourcesInProgram(const Node& node) const;
  ComparisonSources SourcesInExport(const std::string& value) const;

  const Pairing& pairing_;
  Definitions definitions_;
  std::vector<Threshold> thresholds_;  // Those of the export first.
  size_t export_thresholds_ = 0;
  std::vector<SeenResults> pending_;
  bool counting_ = true;
  // By node, and by the place in the node.
  std::map<std::pair<const Node*, size_t>, size_t> in_source_;
  std::map<std::pair<std::string, size_t>, size_t> in_export_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_THRESHOLDS_H_
