#include "ferry/backends/onnx/targets/openvino/warnings.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

// Whether OpenVINO holds such a value in 32 bits, or rounds it to 24.
bool IsLongInteger(const Value* value) {
  return IsInteger(value->dtype()) && SizeOf(value->dtype()) >= 4;
}

// Whether the node reads this operand only for something that stays small.
bool ReadsAsIndexOrFlag(const Node& node, size_t operand) {
  constexpr OpName kIndexed[] = {kGather, kGatherElements, kGatherND,
                                 kScatterElements, kScatterND};
  return node.Is(kShape) || (operand == 1 && node.op.IsAnyOf(kIndexed)) ||
         (node.Is(kCast) && node.output()->dtype() == DType::kBool) ||
         (node.Is(kEqual) && Filling(node.input(1)) == 0);
}

bool OnlyMoves(const Node& node) {
  constexpr OpName kMoves[] = {
      kBoundaryOp, kConcat,    kExpand,    kFlatten, kGather, kGatherElements,
      kGatherND,   kIdentity,  kReshape,   kSlice,   kSplit,  kSqueeze,
      kTile,       kTranspose, kUnsqueeze, kWhere};
  return node.op.IsAnyOf(kMoves);
}

// Follows the integers whose magnitude the caller decides: inputs, and floats
// that are converted. Sizes, indices and counts are bounded by memory.
class UnboundedIntegers {
 public:
  explicit UnboundedIntegers(const Block& graph) {
    for (const auto& input : graph.params) Add(input.get());
    Walk(graph, [&](const Node& node) { Visit(node); });
    is_used_ |= std::ranges::any_of(
        graph.results, [&](const Value* y) { return values_.contains(y); });
  }

  // Whether one is computed with or returned, and the first place of that.
  bool is_used() const { return is_used_; }
  const LocationPtr& place() const { return place_; }

 private:
  void Add(const Value* value) {
    if (IsLongInteger(value)) values_.insert(value);
  }

  void Visit(const Node& node) {
    if (node.Is(kCast) && IsFloat(node.input()->dtype())) Add(node.output());
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (!values_.contains(node.input(i)) || ReadsAsIndexOrFlag(node, i))
        continue;
      if (OnlyMoves(node)) {
        for (const auto& output : node.outputs) Add(output.get());
      } else if (!std::exchange(is_used_, true)) {
        place_ = node.location;
      }
    }
  }

  absl::flat_hash_set<const Value*> values_;
  bool is_used_ = false;
  LocationPtr place_;
};

}  // namespace

absl::Status WarnOfLimits(OnnxProgram& model) {
  const Block& graph = model.program.graph;
  if (const UnboundedIntegers integers(graph); integers.is_used()) {
    model.warnings.push_back(absl::StrCat(
        "OpenVINO cuts integers to 32 bits, and divides and reduces them in "
        "f32, so the export is right only while they stay within 2^24",
        Cite(integers.place())));
  }
  bool has_asserts = false;
  Walk(graph, [&](const Node& node) { has_asserts |= IsAssert(node); });
  // Whoever asks for asserts relies on them.
  if (has_asserts && model.program.rules.check_all) {
    return absl::UnimplementedError(
        "the target openvino refuses run-time asserts: on one thread, "
        "OpenVINO's infer() discards every error. Export without them, and "
        "check the declared sizes before each call");
  }
  if (has_asserts) {
    model.warnings.emplace_back(
        "on one thread, OpenVINO's infer() discards every error, also that of "
        "a run-time assert; use start_async() and wait(), or more threads");
  }
  return absl::OkStatus();
}

}  // namespace ferry::onnx_backend::openvino
