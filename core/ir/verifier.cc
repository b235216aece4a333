#include "ferry/core/ir/verifier.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace ferry {
namespace {

class Verifier {
 public:
  explicit Verifier(const ShapeEnv& sizes) : sizes_(sizes) {}

  const std::string& problem() const { return problem_; }

  void CheckBlock(const Block& block) {
    for (const auto& param : block.params) Define(*param, nullptr);
    for (const auto& node : block.nodes) CheckNode(*node);
    for (const Value* result : block.results) Use(result, "a return");
    for (const auto& param : block.params) visible_.erase(param.get());
    for (const auto& node : block.nodes) {
      for (const auto& output : node->outputs) visible_.erase(output.get());
    }
  }

 private:
  void CheckNode(const Node& node) {
    node.ForEachLeaf([&](const Arg& leaf) {
      if (leaf.value() != nullptr) Use(leaf.value(), node.op);
      CheckSymbols(leaf.expr());
      if (leaf.kind() == Arg::Kind::kBool && !leaf.AsInt())
        CheckDeclared(leaf.cond().Symbols());
    });
    for (const Block& region : node.regions) CheckBlock(region);
    for (const auto& output : node.outputs) Define(*output, &node);
    if (!node.Is(kConstantOp)) return;
    const HostTensor* tensor = node.arg(0).tensor();
    if (tensor == nullptr || node.outputs.size() != 1 ||
        node.output()->dtype() != tensor->dtype() ||
        node.output()->shape() != ShapeOf(tensor->shape())) {
      Report("a constant does not have the type of its tensor");
    }
  }

  void Define(const Value& value, const Node* producer) {
    if (value.producer != producer) {
      Report(absl::StrCat("%", value.name, " names another producer"));
    }
    for (const Expr& size : value.shape()) CheckSymbols(size);
    visible_.insert(&value);
  }

  // The value may be gone, so it is never read here.
  void Use(const Value* value, std::string_view user) {
    if (visible_.contains(value)) return;
    Report(absl::StrCat(user, " uses a value that is not defined there"));
  }

  void CheckSymbols(const Expr& expr) {
    std::vector<std::string> names;
    CollectSymbols(expr, names);
    CheckDeclared(names);
  }

  void CheckDeclared(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (sizes_.Find(name) == nullptr) {
        Report(absl::StrCat("the size ", name, " is not declared"));
      }
    }
  }

  void Report(const std::string& problem) {
    if (problem_.empty()) problem_ = problem;
  }

  const ShapeEnv& sizes_;
  absl::flat_hash_set<const Value*> visible_;
  std::string problem_;
};

bool CanExist(const Shape& shape) {
  Dims fixed;
  for (const Expr& size : shape) {
    if (!size.valid()) return false;
    if (size.is_constant()) fixed.push_back(size.offset());
  }
  return CountElements(fixed).has_value();
}

std::string SignatureProblem(const Program& program) {
  const Block& graph = program.graph;
  if (program.inputs.LeafPaths().size() != graph.params.size()) {
    return "its signature and its graph have different numbers of inputs";
  }
  if (program.outputs.LeafPaths().size() != graph.results.size()) {
    return "its signature and its graph have different numbers of outputs";
  }
  if (!program.examples.empty() &&
      program.examples.size() != graph.params.size()) {
    return "it has examples for only some of its inputs";
  }
  absl::flat_hash_set<std::string_view> names;
  for (const auto& param : graph.params) {
    if (!names.insert(param->name).second) {
      return absl::StrCat("two inputs are named '", param->name, "'");
    }
    if (!CanExist(param->shape())) {
      return absl::StrCat(
          "the input ", param->name, " is ", param->type.ToString(),
          ", with a size that is unknown, negative or too large");
    }
  }
  return "";
}

}  // namespace

absl::Status Verify(const Program& program) {
  Verifier verifier(program.sizes);
  verifier.CheckBlock(program.graph);
  const std::string problem = verifier.problem().empty()
                                  ? SignatureProblem(program)
                                  : verifier.problem();
  if (problem.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the program is malformed: ", problem));
}

}  // namespace ferry
