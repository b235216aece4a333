#include "ferry/runtime/verify/arbitrary_bases.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ops/aten/spectrum.h"
#include "ferry/core/ops/table.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/inputs.h"
#include "ferry/runtime/verify/other_bases.h"

namespace ferry::verify {
namespace {

// A dependence on a sign shows in every second run, on average.
constexpr int kSignRuns = 12, kFewSignRuns = 4, kEqualValueRuns = 3;
constexpr int kSizesVaried = 4, kFreshInputSets = 16;
// Fewer rows than this make most uses of a decomposition meaningless.
constexpr int64_t kFewRows = 4;
constexpr int64_t kMaxInputElements = 1 << 26;
// Another basis changes results entirely; the nudge itself, far less than this.
constexpr Tolerance kSameBasis = {.relative = 0.1, .absolute = 1e-4};

constexpr char kFixTheSigns[] =
    "\n  Fix the signs in the model, as in `v * v.gather(-2, "
    "v.abs().argmax(-2, "
    "True)).sign()`, and pass full_matrices=False to svd.";

// The decompositions whose vectors the graph reads, in order.
std::vector<const Node*> UsedDecompositions(const Block& graph) {
  std::vector<const Node*> nodes;
  Walk(graph, [&](const Node& node) {
    if (ops::VectorResultsOf(node.op)) nodes.push_back(&node);
  });
  if (nodes.empty()) return nodes;
  absl::flat_hash_set<const Value*> read(graph.results.begin(),
                                         graph.results.end());
  for (const auto& node : graph.nodes)
    ForEachRead(*node, [&](const Value* value) { read.insert(value); });
  std::erase_if(nodes, [&](const Node* node) {
    const size_t values = ops::VectorResultsOf(node->op).value().values;
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      if (i != values && read.contains(node->output(i))) return false;
    }
    return true;
  });
  return nodes;
}

// The values whose elements may be computed from the results of these nodes.
absl::flat_hash_set<const Value*> Downstream(
    const Block& graph, const std::vector<const Node*>& nodes) {
  absl::flat_hash_set<const Value*> reached;
  const auto spread = [&](const Node& node) {
    bool reads = std::ranges::count(nodes, &node) > 0;
    ForEachRead(node, [&](const Value* x) { reads |= reached.contains(x); });
    if (!reads || absl::StrContains(node.op, "size")) return;
    for (const auto& output : node.outputs) reached.insert(output.get());
    for (const Block& region : node.regions) {
      for (const auto& param : region.params) reached.insert(param.get());
    }
    // A write also reaches what its target is a view of.
    const Node* view = ops::FindOperator(node.op).in_place ? &node : nullptr;
    while (view != nullptr) {
      const Value* base =
          (view->args.empty() ? view->attr("self") : view->arg(0)).value();
      if (base == nullptr) break;
      reached.insert(base);
      view = base->producer && ops::IsView(*base->producer) ? base->producer
                                                            : nullptr;
    }
  };
  for (size_t before = SIZE_MAX; before != reached.size();) {
    before = reached.size();
    Walk(graph, spread);
  }
  return reached;
}

class BasisCheck {
 public:
  BasisCheck(const Program& source, const eval::CustomRunner& custom,
             std::vector<const Node*> decompositions)
      : source_(source),
        custom_(custom),
        decompositions_(std::move(decompositions)),
        downstream_(Downstream(source.graph, decompositions_)) {}

  absl::Status Run() {
    const bool given = source_.examples.size() == source_.graph.params.size();
    Bindings base =
        given ? Bindings::OfInputs(source_, source_.examples) : Bindings();
    for (const SymbolInfo& size : source_.sizes.symbols()) {
      if (!size.data_dependent)
        base.values.try_emplace(size.name, size.example.value_or(kFewRows));
    }
    if (!given && !IsAffordable(base)) return NotReached(*decompositions_[0]);
    const Inputs example =
        given ? source_.examples : MakeUpInputs(source_, At(base));
    FERRY_RETURN_IF_ERROR(Try(example, "", Freedom::kSigns, kSignRuns));
    FERRY_RETURN_IF_ERROR(
        Try(example, "", Freedom::kEqualValues, kEqualValueRuns));
    FERRY_RETURN_IF_ERROR(TrySigns(Scrambled(example)));
    for (const Bindings& point : OtherSizes(base, example)) {
      FERRY_RETURN_IF_ERROR(TrySigns(Resized(source_, example, At(point), 0),
                                     " at " + point.ToString()));
    }
    for (const Variation& variation : Variations()) {
      if (Unreached() == nullptr) break;
      FERRY_RETURN_IF_ERROR(TrySigns(Varied(source_, example, variation)));
    }
    for (int i = 0; i < kFreshInputSets && Unreached() != nullptr; ++i)
      FERRY_RETURN_IF_ERROR(TrySigns(Scrambled(example)));
    return Unreached() == nullptr ? absl::OkStatus() : NotReached(*Unreached());
  }

 private:
  SizeOfExpr At(const Bindings& point) const {
    return [&](const Expr& size) {
      return std::max<int64_t>(
          point.Of(source_.sizes.Simplify(size)).value_or(kFewRows), 0);
    };
  }

  bool IsAffordable(const Bindings& point) const {
    return std::ranges::all_of(source_.graph.params, [&](const auto& input) {
      return CountElements(ShapeAt(*input, At(point))).value_or(INT64_MAX) <=
             kMaxInputElements;
    });
  }

  // Each size in turn is halved and about doubled, which may turn a tall matrix
  // into a wide one.
  std::vector<Bindings> OtherSizes(const Bindings& base,
                                   const Inputs& example) const {
    std::vector<Bindings> points;
    int varied = 0;
    for (const auto& [name, value] :
         Bindings::OfInputs(source_, example).values) {
      if (++varied > kSizesVaried) break;
      const Range range = source_.sizes.Find(name)->range;
      for (const int64_t other :
           {std::min(value, std::max(value / 2, kFewRows)),
            2 * std::min(value, kMaxInputElements) + kFewRows}) {
        Bindings point = base;
        point.values[name] = std::max(std::min(other, range.max), range.min);
        if (point != base && IsAffordable(point)) points.push_back(point);
      }
    }
    return points;
  }

  // Each float is scaled by a random factor from -2 to 2.
  Inputs Scrambled(Inputs inputs) {
    for (HostTensor& x : inputs) {
      if (!IsFloat(x.dtype()) || !IsArithmetic(x.dtype())) continue;
      std::vector<double> values = x.ToDoubles();
      for (double& value : values) value *= 4 * Uniform(bits_) - 2;
      x = HostTensor::FromDoubles(x.dtype(), x.shape(), values);
    }
    return inputs;
  }

  // Uses the freedom in the decomposition `only`, or else in all.
  absl::StatusOr<eval::Evaluation> Evaluate(const Inputs& inputs,
                                            Freedom freedom,
                                            const Node* only = nullptr) {
    const auto run = [&](const Node& node, std::span<const Arg> args,
                         std::span<const NamedArg> keywords)
        -> std::optional<absl::StatusOr<Arg>> {
      auto own = custom_ ? custom_(node, args, keywords) : std::nullopt;
      if (std::ranges::count(decompositions_, &node) == 0) return own;
      ran_.insert(&node);
      if (own) return own;
      return bases_.Run(
          node, args, keywords,
          only == nullptr || only == &node ? freedom : Freedom::kNone);
    };
    ran_.clear();
    return eval::Evaluate(source_, inputs, {.custom = run});
  }

  // Names what a run with another choice changes, or is empty.
  std::string Changed(const Inputs& inputs, const eval::Evaluation& plain,
                      Freedom freedom, int runs, const Node* only = nullptr) {
    for (int run = 0; run < runs; ++run) {
      const auto other = Evaluate(inputs, freedom, only);
      if (!other.ok()) return "whether the model runs";
      NoteReached(*other);
      for (size_t i = 0; i < plain.outputs.size(); ++i) {
        const Tolerance tolerance =
            freedom == Freedom::kSigns
                ? Tolerance::For(plain.fidelities[i].coarsest)
                : kSameBasis;
        if (!Compare(plain.outputs[i], other->outputs[i], tolerance, {})
                 .agrees())
          return absl::StrCat("the output '", OutputNames(source_)[i], "'");
      }
    }
    return "";
  }

  absl::Status TrySigns(const Inputs& inputs, const std::string& where = "") {
    return Try(inputs, where, Freedom::kSigns, kFewSignRuns);
  }

  absl::Status Try(const Inputs& inputs, const std::string& where,
                   Freedom freedom, int runs) {
    const auto plain = Evaluate(inputs, Freedom::kNone);
    if (!plain.ok()) {
      first_error_.Update(plain.status());
      return absl::OkStatus();
    }
    NoteReached(*plain);
    const std::string changed = Changed(inputs, *plain, freedom, runs);
    if (changed.empty()) return absl::OkStatus();
    const Node* culprit = *std::find_if(
        decompositions_.begin(), decompositions_.end() - 1,
        [&](const Node* node) {
          return !Changed(inputs, *plain, freedom, kSignRuns, node).empty();
        });
    const bool signs = freedom == Freedom::kSigns;
    return absl::UnimplementedError(absl::StrCat(
        changed, " depends on ",
        signs ? "the signs or the basis of the vectors of "
              : "which vectors stand for equal or zero values in ",
        culprit->op, where,
        ". That is arbitrary, and Ferry cannot choose as PyTorch does",
        Cite(culprit->location),
        signs
            ? kFixTheSigns
            : "\n  Leave out those vectors. If only the example has such "
              "values, as one of all zeros does, export with a typical one."));
  }

  void NoteReached(const eval::Evaluation& run) {
    reached_.insert(ran_.begin(), ran_.end());
    for (const auto& [node, counts] : run.branches) {
      for (const int side : {0, 1}) {
        if (counts[side] > 0) entered_.insert(&node->regions[side]);
      }
    }
  }

  // A decomposition that never ran, or else a node that may read vectors in a
  // branch that never did.
  const Node* Unreached() const {
    for (const Node* node : decompositions_) {
      if (!reached_.contains(node)) return node;
    }
    const Node* found = nullptr;
    Walk(source_.graph, [&](const Node& node) {
      for (const Block& region : node.regions) {
        if (!node.Is(kIfOp) || entered_.contains(&region)) continue;
        for (const Value* result : region.results)
          found = downstream_.contains(result) ? &node : found;
        Walk(region, [&](const Node& inner) {
          if (!inner.outputs.empty() && downstream_.contains(inner.output()))
            found = &node;
        });
      }
    });
    return found;
  }

  absl::Status NotReached(const Node& node) const {
    if (reached_.empty() && absl::IsUnimplemented(first_error_))
      return first_error_;
    return absl::UnimplementedError(absl::StrCat(
        "no input that Ferry tried ",
        node.Is(kIfOp) ? "takes both sides of this branch"
                       : absl::StrCat("reaches ", node.op),
        ", so it cannot check that the outputs do not depend on the arbitrary "
        "signs of singular vectors or eigenvectors",
        Cite(node.location),
        "\n  Export with an example that gets there, or replace the branch by "
        "torch.where.",
        reached_.empty() && !first_error_.ok()
            ? absl::StrCat(" The model failed: ", first_error_.message())
            : ""));
  }

  const Program& source_;
  const eval::CustomRunner& custom_;
  const std::vector<const Node*> decompositions_;
  const absl::flat_hash_set<const Value*> downstream_;
  OtherBases bases_;
  // The decompositions of the last run, and of all that gave outputs.
  std::set<const Node*> ran_, reached_;
  std::set<const Block*> entered_;
  absl::Status first_error_;
  std::mt19937_64 bits_;  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace

absl::Status CheckIndependentOfBases(const Program& source,
                                     const eval::CustomRunner& custom) {
  std::vector<const Node*> decompositions = UsedDecompositions(source.graph);
  if (decompositions.empty()) return absl::OkStatus();
  return BasisCheck(source, custom, std::move(decompositions)).Run();
}

}  // namespace ferry::verify
