#include "ferry/runtime/verify/thresholds.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "ferry/core/base/lists.h"
#include "ferry/core/eval/kernel.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

// A sources follows this many values back, and takes the numbers of small
// tensors.
constexpr size_t kMaxValues = 32, kMaxConstants = 8;
constexpr int64_t kSmallElements = 8;
// A loop inside an operator repeats its comparisons.
constexpr size_t kMaxInNode = 16;

constexpr OpName kComparisons[] = {"Equal",    "Greater",     "GreaterOrEqual",
                                   "Less",     "LessOrEqual", "aten::eq",
                                   "aten::le", "aten::lt"};
constexpr OpName kClamps[] = {"Clip",          "Max",           "Min",
                              "aten::maximum", "aten::minimum", "ferry::clip"};
// Their other arguments are numbers of axes, which no comparison gets to see.
constexpr OpName kAxisOperators[] = {"Squeeze",         "Unsqueeze",
                                     "aten::permute",   "aten::squeeze",
                                     "aten::transpose", "aten::unsqueeze"};

bool OnlyMovesAxes(std::string_view op) {
  return OpName(op.substr(0, op.find('.'))).IsAnyOf(kAxisOperators);
}

std::optional<double> OnlyNumber(const HostTensor* x) {
  if (x == nullptr || x->numel() != 1 || !IsArithmetic(x->dtype()))
    return std::nullopt;
  return x->ToDoubles()[0];
}

void AddConstant(double value, ComparisonSources& sources) {
  if (std::isfinite(value) && sources.constants.size() < kMaxConstants)
    AddOnce(value, sources.constants);
}

void AddConstants(const HostTensor& x, ComparisonSources& sources) {
  if (x.numel() > kSmallElements || !IsArithmetic(x.dtype())) return;
  for (const double value : x.ToDoubles()) AddConstant(value, sources);
}

// The numbers in `n > 100` or `n % 7 == 3`.
void AddConstants(const Expr& size, ComparisonSources& sources) {
  AddConstant(std::fabs(static_cast<double>(size.offset())), sources);
  for (const Term& term : size.terms()) {
    for (const AtomPtr& atom : term.factors) {
      for (const Expr& inner : atom->args) AddConstants(inner, sources);
    }
  }
}

// Visits `first` and what `visit` adds to the queue, the nearest first.
template <typename Key, typename Visitor>
void VisitProducers(const Key& first, ComparisonSources& sources,
                    const Visitor& visit) {
  std::deque<Key> queue = {first};
  std::set<Key> seen;
  for (; !queue.empty() && seen.size() < kMaxValues; queue.pop_front()) {
    if (seen.insert(queue.front()).second) visit(queue.front(), queue);
  }
  sources.is_deep = !queue.empty();
}

}  // namespace

Thresholds::SeenResults Thresholds::SeenResults::Of(const HostTensor& flags) {
  const HostTensor dense = flags.Dense();
  const std::string_view bytes = dense.bytes().view();
  return {bytes.find_first_not_of('\0') != std::string_view::npos,
          bytes.find('\0') != std::string_view::npos};
}

Thresholds::SeenResults Thresholds::SeenResults::Of(const HostTensor& x,
                                                    double bound) {
  SeenResults sides = {.constant = bound};
  for (const double value : x.ToDoubles()) {
    sides.above |= value > bound;
    sides.below |= value < bound;
  }
  return sides;
}

void Thresholds::SeenResults::Add(const SeenResults& other) {
  above |= other.above;
  below |= other.below;
  if (other.constant) constant = other.constant;
}

Thresholds::Thresholds(const Pairing& pairing)
    : pairing_(pairing), definitions_(pairing.file) {
  // These are listed at once, as ONNX Runtime does not show them.
  ForEachNode(pairing.file, [&](const onnx::NodeProto& node) {
    if (node.output().empty()) return;
    for (int i = 0; i < node.input_size(); ++i) {
      if (OpName(node.op_type()).IsAnyOf(kClamps)
              ? definitions_.Stored(node.input(i)) == nullptr
              : i > 0 || !OpName(node.op_type()).IsAnyOf(kComparisons))
        continue;
      in_export_[{node.output(0), i}] = thresholds_.size();
      thresholds_.push_back({.value = node.output(0)});
    }
  });
  export_thresholds_ = thresholds_.size();
}

void Thresholds::Merge(size_t index, const SeenResults& sides) {
  thresholds_[index].sides.Add(
      counting_ ? sides : SeenResults{.constant = sides.constant});
}

void Thresholds::SeePrimitive(const Node& primitive,
                              const eval::Invocation& call, const Arg& result) {
  if (pending_.size() >= kMaxInNode || result.tensor() == nullptr) return;
  if (primitive.op.IsAnyOf(kComparisons)) {
    SeenResults& sides =
        pending_.emplace_back(SeenResults::Of(*result.tensor()));
    for (const Arg& arg : call.args) {
      if (const auto number = OnlyNumber(arg.tensor())) sides.constant = number;
    }
  } else if (primitive.op.IsAnyOf(kClamps)) {
    for (size_t i = 1; i < call.args.size(); ++i) {
      if (const auto bound = OnlyNumber(call.args[i].tensor()))
        pending_.push_back(SeenResults::Of(call.tensor(), *bound));
    }
  }
}

void Thresholds::SeeNode(const Node& node) {
  // An If, or an operator, may take a condition on sizes with no primitive.
  node.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.kind() == Arg::Kind::kBool && !leaf.AsInt())
      pending_.push_back({});
  });
  const std::vector<SeenResults> seen = std::exchange(pending_, {});
  for (size_t i = 0; i < seen.size(); ++i) {
    const auto [entry, added] =
        in_source_.try_emplace({&node, i}, thresholds_.size());
    if (added) thresholds_.push_back({.source = &node});
    Merge(entry->second, seen[i]);
  }
}

Thresholds::ExportSides Thresholds::CopyExportSides() const {
  ExportSides sides(export_thresholds_);
  for (size_t i = 0; i < sides.size(); ++i) sides[i] = thresholds_[i].sides;
  return sides;
}

void Thresholds::MergeExportSides(const ExportSides& sides) {
  for (size_t i = 0; i < sides.size(); ++i) Merge(i, sides[i]);
}

void Thresholds::SeeExport(const runtime::ExecutedNode& node,
                           ExportSides& sides) const {
  const bool compares = OpName(node.op_type()).IsAnyOf(kComparisons);
  if ((!compares && !OpName(node.op_type()).IsAnyOf(kClamps)) ||
      node.output_names().empty())
    return;
  for (size_t i = 0; i < node.input_names().size(); ++i) {
    const auto found = in_export_.find({node.output_names()[0], i});
    if (found == in_export_.end()) continue;
    SeenResults& known = sides[found->second];
    if (known.above && known.below) continue;
    const std::optional<HostTensor> first = compares ? node.output(0)
                                                     : node.input(i),
                                    x = node.input(i == 0 ? 1 : 0);
    if (compares && first) {
      known.Add(SeenResults::Of(*first));
    } else if (first && x && OnlyNumber(&*first)) {
      known.Add(SeenResults::Of(*x, *OnlyNumber(&*first)));
    }
  }
}

bool Thresholds::HasBothSides(size_t index) const {
  return thresholds_[index].sides.above && thresholds_[index].sides.below;
}

ComparisonSources Thresholds::SourcesOf(size_t index) const {
  const Threshold& threshold = thresholds_[index];
  // What puts that into a mask has a threshold of its own.
  if (threshold.sides.constant == -INFINITY) return {};
  ComparisonSources sources = threshold.source != nullptr
                                  ? SourcesInProgram(*threshold.source)
                                  : SourcesInExport(threshold.value);
  if (const std::optional<double> own = threshold.sides.constant;
      own && std::isfinite(*own)) {
    std::erase(sources.constants, *own);
    sources.constants.insert(sources.constants.begin(), *own);
  }
  return sources;
}

ComparisonSources Thresholds::SourcesInProgram(const Node& node) const {
  const auto& params = pairing_.source.graph.params;
  ComparisonSources sources;
  VisitProducers(
      &node, sources, [&](const Node* each, std::deque<const Node*>& queue) {
        if (each->op.find("size") != std::string::npos ||
            each->op.find("numel") != std::string::npos) {
          sources.reads_sizes = true;
          return;
        }
        const bool moves_axes = OnlyMovesAxes(each->op);
        each->ForEachLeaf([&](const Arg& leaf) {
          if (moves_axes && leaf.is_number()) return;
          if (const Value* operand = leaf.value()) {
            if (operand->producer != nullptr)
              queue.push_back(operand->producer);
            const auto input = std::ranges::find(params, operand,
                                                 &std::unique_ptr<Value>::get);
            if (input != params.end())
              AddOnce(input - params.begin(), sources.inputs);
          } else if (leaf.tensor() != nullptr) {
            AddConstants(*leaf.tensor(), sources);
          } else if (const std::optional<double> number = leaf.AsDouble()) {
            AddConstant(*number, sources);
          } else if (leaf.is_number()) {
            sources.reads_sizes = true;
            AddConstants(leaf.kind() == Arg::Kind::kBool ? leaf.cond().expr()
                                                         : leaf.expr(),
                         sources);
          }
        });
      });
  return sources;
}

ComparisonSources Thresholds::SourcesInExport(const std::string& value) const {
  const std::vector<ValueInfo>& inputs = pairing_.file.inputs();
  ComparisonSources sources;
  VisitProducers(value, sources, [&](const std::string& name, auto& queue) {
    const auto node = definitions_.nodes.find(name);
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    if (const onnx::TensorProto* stored = definitions_.Stored(name)) {
      if (const auto x = pairing_.file.Tensor(*stored); x.ok())
        AddConstants(*x, sources);
    } else if (input != inputs.end()) {
      AddOnce(pairing_.inputs[input - inputs.begin()], sources.inputs);
    } else if (node != definitions_.nodes.end()) {
      const onnx::NodeProto& proto = *node->second;
      const bool is_size =
          proto.op_type() == "Shape" || proto.op_type() == "Size";
      sources.reads_sizes |= is_size;
      const int followed = is_size ? 0
                           : OnlyMovesAxes(proto.op_type())
                               ? std::min(proto.input_size(), 1)
                               : proto.input_size();
      queue.insert(queue.end(), proto.input().begin(),
                   proto.input().begin() + followed);
    }
  });
  return sources;
}

}  // namespace ferry::verify
