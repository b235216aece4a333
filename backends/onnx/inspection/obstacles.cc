#include "ferry/backends/onnx/inspection/obstacles.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "ferry/backends/onnx/inspection/stand_ins.h"
#include "ferry/core/rewrite/use_lists.h"

namespace ferry::onnx_backend {
namespace {

using Reads = Workaround::Reads;

// How much is known of the values that a node takes and gives.
Reads KnownOf(const Node& node) {
  Reads known = Reads::kShapes;
  const auto see = [&](const Value* value) {
    if (!value->type.known()) known = Reads::kNoTypes;
    if (!std::ranges::all_of(value->shape(), &Expr::valid))
      known = std::max(known, Reads::kElementTypes);
  };
  node.ForEachOperand(see);
  // ONNX infers no shape where branches differ, or a loop changes it. The
  // regions tell more.
  if (node.regions.empty()) {
    for (const auto& output : node.outputs) see(output.get());
  }
  for (const Block& region : node.regions) {
    for (const auto& param : region.params) see(param.get());
    std::ranges::for_each(region.results, see);
  }
  return known;
}

// A rewrite may hide a condition, since it can decline.
Reads NeededBy(const Workaround& row) {
  return row.when || row.rewrite || row.pattern.HasConditions()
             ? row.reads
             : Reads::kNoTypes;
}

// Whether an export answers the row's condition from symbolic sizes, and so
// knows more than its file shows.
bool IsDecidedSymbolically(const Workaround& row) {
  return row.when && row.rewrite && row.reads == Reads::kShapes &&
         row.stage < Workaround::Stage::kFinal;
}

// The file's symbols. Those that no input has are left open, or else all stand
// for `guess`. Nothing if there are none to guess.
std::optional<ShapeEnv> SymbolsOf(const Program& program,
                                  std::optional<int64_t> guess) {
  std::vector<std::string> of_inputs;
  for (const auto& input : program.graph.params) {
    for (const Expr& size : input->shape()) CollectSymbols(size, of_inputs);
  }
  if (guess && of_inputs.size() == program.sizes.symbols().size())
    return std::nullopt;
  ShapeEnv sizes;
  for (SymbolInfo symbol : program.sizes.symbols()) {
    symbol.data_dependent = std::ranges::count(of_inputs, symbol.name) == 0;
    if (symbol.data_dependent && guess) symbol.replacement = *guess;
    sizes.AddSymbol(std::move(symbol));
  }
  for (const Condition& fact : program.sizes.facts()) {
    if (sizes.Decide(fact) != Truth::kFalse) sizes.Assume(fact);
  }
  return sizes;
}

class Inspector : public rewrite::GraphFacts {
 public:
  Inspector(const Target& target, const InspectedGraph& graph)
      : target_(target),
        graph_(graph),
        uses_(graph.program.graph),
        open_(*SymbolsOf(graph.program, std::nullopt)),
        guessed_(SymbolsOf(graph.program, 2)) {
    for (const Workaround& row : target.workarounds) {
      if (row.is_obstacle) rows_.push_back(&row);
    }
    std::ranges::stable_sort(rows_, {}, &Workaround::stage);
  }

  std::vector<NodeFinding> Run() && {
    Walk(graph_.program.graph, [&](Node& node) {
      if (node.Is(kConstantOp)) return;
      const size_t before = findings_.size();
      const bool undefined = graph_.undefined.contains(&node);
      if (!undefined) Inspect(node);
      const bool foreign = node.op.find("::") != std::string::npos &&
                           graph_.made_for != &target_;
      if (undefined ||
          (foreign && std::all_of(findings_.begin() + before, findings_.end(),
                                  [](const NodeFinding& each) {
                                    return each.finding >= Finding::kNoType;
                                  }))) {
        findings_.resize(before);
        findings_.push_back({&node, nullptr, Finding::kNoDefinition});
      }
      scratch_.clear();
    });
    return std::move(findings_);
  }

  int UseCount(const Value* value) override { return uses_.Count(value); }
  std::vector<Node*> Users(const Value* value) override {
    return uses_.Users(value);
  }
  bool CanBeOtherRoot(const Node& node) override {
    return !graph_.undefined.contains(&node) && KnownOf(node) == Reads::kShapes;
  }

 private:
  struct Trial {
    std::optional<Finding> finding;
    Node* survivor = nullptr;  // A new node with the operator of the old one.
    std::vector<Condition> declared;
  };

  // Follows the node through the rows, for as long as its operator remains.
  void Inspect(Node& node) {
    const Reads known = KnownOf(node);
    Node* current = &node;
    std::optional<ShapeEnv> narrowed;
    bool may_be_rewritten = false;
    const auto note = [&](const Workaround* row, Finding finding) {
      findings_.push_back({&node, row, finding});
      may_be_rewritten |= finding >= Finding::kNoType && row->rewrite &&
                          !row->pattern.ops().empty();
    };
    for (const Workaround* row : rows_) {
      const std::vector<OpName>& ops = row->pattern.ops();
      const bool direct = ops.empty() || current->op.IsAnyOf(ops);
      if (!direct &&
          (!OwnOperatorFor(*current).IsAnyOf(ops) || IsApplied(*row)))
        continue;
      if (IsDecidedSymbolically(*row) && IsApplied(*row)) continue;
      if (known > (direct ? NeededBy(*row) : Reads::kShapes)) {
        note(row,
             known == Reads::kNoTypes ? Finding::kNoType : Finding::kNoRank);
        continue;
      }
      Node* subject =
          direct ? current : AppendStandIn(*current, scratch_.emplace_back());
      if (subject == nullptr) continue;
      const ShapeEnv& sizes = narrowed ? *narrowed : open_;
      const Trial trial = Try(*row, *subject, sizes, known);
      if (trial.finding && IsApplied(*row) && KeepsMatching(*row, trial, sizes))
        continue;
      if (guessed_ && !narrowed && NeededBy(*row) == Reads::kShapes &&
          Try(*row, *subject, *guessed_, known).finding.has_value() !=
              trial.finding.has_value()) {
        if (!IsApplied(*row)) note(row, Finding::kNoSize);
        continue;
      }
      if (!trial.finding) continue;
      note(row, trial.finding == Finding::kRefused && may_be_rewritten
                    ? Finding::kRefusedOrRewritten
                    : *trial.finding);
      if (!trial.declared.empty() && !narrowed) narrowed = open_;
      for (const Condition& cond : trial.declared) narrowed->Assume(cond);
      if (trial.finding != Finding::kRewritten) continue;
      if (trial.survivor == nullptr) return;
      if (direct) current = trial.survivor;
    }
  }

  // A rewrite needs shapes. Without them, it is taken not to decline.
  Trial Try(const Workaround& row, Node& node, const ShapeEnv& sizes,
            Reads known) {
    Trial trial;
    Emitter emitter(sizes, graph_.opset);
    Match match(*this);
    match.Find(row.pattern, node, [&] {
      if (row.when && !row.when(emitter, match)) return false;
      trial.finding = row.rewrite ? Finding::kRewritten : Finding::kRefused;
      if (!row.rewrite || known != Reads::kShapes) return true;
      Block& fresh = scratch_.emplace_back();
      emitter.SwitchTo(&fresh);
      emitter.set_location(node.location);
      const std::vector<Value*> values = row.rewrite(emitter, match).values;
      if (values.empty() || std::ranges::count(values, nullptr) > 0) {
        trial = {.declared = emitter.declared()};
        if (!trial.declared.empty()) trial.finding = Finding::kDeclared;
        return false;
      }
      for (const auto& each : fresh.nodes) {
        if (each->op == node.op) trial.survivor = each.get();
      }
      return true;
    });
    return trial;
  }

  // Whether the row would have left the node so.
  bool KeepsMatching(const Workaround& row, const Trial& trial,
                     const ShapeEnv& sizes) {
    if (trial.survivor == nullptr) return trial.finding == Finding::kDeclared;
    Match match(*this);
    return match.Find(row.pattern, *trial.survivor, [&] {
      return !row.when || row.when(Emitter(sizes, graph_.opset), match);
    });
  }

  bool IsApplied(const Workaround& row) const {
    return graph_.made_for != nullptr &&
           std::ranges::count(graph_.made_for->workarounds, row.name,
                              &Workaround::name) > 0;
  }

  const Target& target_;
  const InspectedGraph& graph_;
  const rewrite::UseLists uses_;
  // A row whose answer differs between these two depends on a size that the
  // file does not give.
  const ShapeEnv open_;
  const std::optional<ShapeEnv> guessed_;
  std::vector<const Workaround*> rows_;
  std::deque<Block> scratch_;  // What rows have made of the current node.
  std::vector<NodeFinding> findings_;
};

}  // namespace

std::vector<NodeFinding> FindObstacles(const Target& target,
                                       const InspectedGraph& graph) {
  return Inspector(target, graph).Run();
}

}  // namespace ferry::onnx_backend
