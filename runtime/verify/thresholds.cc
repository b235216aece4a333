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

// A lead follows this many values back, and takes the numbers of small tensors.
constexpr size_t kMaxValues = 32, kMaxConstants = 8;
constexpr int64_t kSmallElements = 8;
// A loop inside an operator repeats its comparisons.
constexpr size_t kMaxInNode = 16;

constexpr std::string_view kComparisons[] = {
    "Equal",       "Greater",  "GreaterOrEqual", "Less",
    "LessOrEqual", "aten::eq", "aten::le",       "aten::lt"};
constexpr std::string_view kClamps[] = {
    "Clip", "Max", "Min", "aten::maximum", "aten::minimum", "ferry::clip"};

bool IsIn(std::span<const std::string_view> names, std::string_view op) {
  return std::ranges::count(names, op) > 0;
}

std::optional<double> OnlyNumber(const HostTensor* x) {
  if (x == nullptr || x->numel() != 1 || !IsArithmetic(x->dtype()))
    return std::nullopt;
  return x->ToDoubles()[0];
}

void AddConstant(double value, Lead& lead) {
  if (std::isfinite(value) && lead.constants.size() < kMaxConstants)
    AddOnce(value, lead.constants);
}

void AddConstants(const HostTensor& x, Lead& lead) {
  if (x.numel() > kSmallElements || !IsArithmetic(x.dtype())) return;
  for (const double value : x.ToDoubles()) AddConstant(value, lead);
}

// The numbers in `n > 100` or `n % 7 == 3`.
void AddConstants(const Expr& size, Lead& lead) {
  AddConstant(std::fabs(static_cast<double>(size.offset())), lead);
  for (const Term& term : size.terms()) {
    for (const AtomPtr& atom : term.factors) {
      for (const Expr& inner : atom->args) AddConstants(inner, lead);
    }
  }
}

// Visits `first` and what `visit` adds to the queue, the nearest first.
template <typename Key, typename Visitor>
void GoBack(const Key& first, Lead& lead, const Visitor& visit) {
  std::deque<Key> queue = {first};
  std::set<Key> seen;
  for (; !queue.empty() && seen.size() < kMaxValues; queue.pop_front()) {
    if (seen.insert(queue.front()).second) visit(queue.front(), queue);
  }
  lead.is_deep = !queue.empty();
}

}  // namespace

Thresholds::Sides Thresholds::Sides::Of(const HostTensor& flags) {
  const HostTensor dense = flags.Dense();
  const std::string_view bytes = dense.bytes().view();
  return {bytes.find_first_not_of('\0') != std::string_view::npos,
          bytes.find('\0') != std::string_view::npos};
}

Thresholds::Sides Thresholds::Sides::Of(const HostTensor& x, double bound) {
  Sides sides = {.constant = bound};
  for (const double value : x.ToDoubles()) {
    sides.above |= value > bound;
    sides.below |= value < bound;
  }
  return sides;
}

Thresholds::Thresholds(const Pairing& pairing)
    : pairing_(pairing), definitions_(pairing.file) {
  // These are listed at once, as ONNX Runtime does not show them.
  ForEachNode(pairing.file, [&](const onnx::NodeProto& node) {
    if (node.output().empty()) return;
    for (int i = 0; i < node.input_size(); ++i) {
      if (IsIn(kClamps, node.op_type())
              ? definitions_.Stored(node.input(i)) == nullptr
              : i > 0 || !IsIn(kComparisons, node.op_type()))
        continue;
      in_export_[{node.output(0), i}] = thresholds_.size();
      thresholds_.push_back({.value = node.output(0)});
    }
  });
}

void Thresholds::Merge(size_t index, const Sides& sides) {
  Sides& known = thresholds_[index].sides;
  known.above |= sides.above && counting_;
  known.below |= sides.below && counting_;
  if (sides.constant) known.constant = sides.constant;
}

void Thresholds::SeePrimitive(const Node& primitive,
                              const eval::Invocation& call, const Arg& result) {
  if (pending_.size() >= kMaxInNode || result.tensor() == nullptr) return;
  if (IsIn(kComparisons, primitive.op)) {
    Sides& sides = pending_.emplace_back(Sides::Of(*result.tensor()));
    for (const Arg& arg : call.args) {
      if (const auto number = OnlyNumber(arg.tensor())) sides.constant = number;
    }
  } else if (IsIn(kClamps, primitive.op)) {
    for (size_t i = 1; i < call.args.size(); ++i) {
      if (const auto bound = OnlyNumber(call.args[i].tensor()))
        pending_.push_back(Sides::Of(call.tensor(), *bound));
    }
  }
}

void Thresholds::SeeNode(const Node& node) {
  // An If, or an operator, may take a condition on sizes with no primitive.
  node.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.kind() == Arg::Kind::kBool && !leaf.AsInt())
      pending_.push_back({});
  });
  const std::vector<Sides> seen = std::exchange(pending_, {});
  for (size_t i = 0; i < seen.size(); ++i) {
    const auto [entry, added] =
        in_source_.try_emplace({&node, i}, thresholds_.size());
    if (added) thresholds_.push_back({.source = &node});
    Merge(entry->second, seen[i]);
  }
}

void Thresholds::SeeExport(const runtime::ExecutedNode& node) {
  const bool compares = IsIn(kComparisons, node.op_type());
  if ((!compares && !IsIn(kClamps, node.op_type())) ||
      node.output_names().empty())
    return;
  for (size_t i = 0; i < node.input_names().size(); ++i) {
    const auto found = in_export_.find({node.output_names()[0], i});
    if (found == in_export_.end() || HasBothSides(found->second)) continue;
    const std::optional<HostTensor> first = compares ? node.output(0)
                                                     : node.input(i),
                                    x = node.input(i == 0 ? 1 : 0);
    if (compares && first) {
      Merge(found->second, Sides::Of(*first));
    } else if (first && x && OnlyNumber(&*first)) {
      Merge(found->second, Sides::Of(*x, *OnlyNumber(&*first)));
    }
  }
}

bool Thresholds::HasBothSides(size_t index) const {
  return thresholds_[index].sides.above && thresholds_[index].sides.below;
}

Lead Thresholds::LeadFor(size_t index) const {
  const Threshold& threshold = thresholds_[index];
  Lead lead = threshold.source != nullptr ? SourceLead(*threshold.source)
                                          : ExportLead(threshold.value);
  if (const std::optional<double> own = threshold.sides.constant;
      own && std::isfinite(*own)) {
    std::erase(lead.constants, *own);
    lead.constants.insert(lead.constants.begin(), *own);
  }
  return lead;
}

Lead Thresholds::SourceLead(const Node& node) const {
  const auto& params = pairing_.source.graph.params;
  Lead lead;
  GoBack(&node, lead, [&](const Node* each, std::deque<const Node*>& queue) {
    if (each->op.find("size") != std::string::npos ||
        each->op.find("numel") != std::string::npos) {
      lead.reads_sizes = true;
      return;
    }
    each->ForEachLeaf([&](const Arg& leaf) {
      if (const Value* operand = leaf.value()) {
        if (operand->producer != nullptr) queue.push_back(operand->producer);
        const auto input =
            std::ranges::find(params, operand, &std::unique_ptr<Value>::get);
        if (input != params.end()) AddOnce(input - params.begin(), lead.inputs);
      } else if (leaf.tensor() != nullptr) {
        AddConstants(*leaf.tensor(), lead);
      } else if (const std::optional<double> number = leaf.AsDouble()) {
        AddConstant(*number, lead);
      } else if (leaf.is_number()) {
        lead.reads_sizes = true;
        AddConstants(
            leaf.kind() == Arg::Kind::kBool ? leaf.cond().expr() : leaf.expr(),
            lead);
      }
    });
  });
  return lead;
}

Lead Thresholds::ExportLead(const std::string& value) const {
  const std::vector<ValueInfo>& inputs = pairing_.file.inputs();
  Lead lead;
  GoBack(value, lead, [&](const std::string& name, auto& queue) {
    const auto node = definitions_.nodes.find(name);
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    if (const onnx::TensorProto* stored = definitions_.Stored(name)) {
      if (const auto x = pairing_.file.Tensor(*stored); x.ok())
        AddConstants(*x, lead);
    } else if (input != inputs.end()) {
      AddOnce(pairing_.inputs[input - inputs.begin()], lead.inputs);
    } else if (node != definitions_.nodes.end()) {
      const onnx::NodeProto& proto = *node->second;
      const bool is_size =
          proto.op_type() == "Shape" || proto.op_type() == "Size";
      lead.reads_sizes |= is_size;
      if (!is_size)
        queue.insert(queue.end(), proto.input().begin(), proto.input().end());
    }
  });
  return lead;
}

}  // namespace ferry::verify
