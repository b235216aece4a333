#include "ferry/core/frontends/torchscript/recorder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/frontends/writes/aliases.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ops/aten/spectrum.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/layout_uses.h"

namespace ferry::torchscript {
namespace {

constexpr int64_t kMaxFollowedElements = 64;

// Operators on i64 tensors, and what computes the same on Python's integers.
constexpr std::pair<std::string_view, std::string_view> kOnIntegers[] = {
    {"add", "python::add"},         {"sub", "python::sub"},
    {"mul", "python::mul"},         {"floor_divide", "python::floordiv"},
    {"remainder", "python::mod"},   {"max", "python::sym_max"},
    {"maximum", "python::sym_max"}, {"min", "python::sym_min"},
    {"minimum", "python::sym_min"}};

// In PyTorch, these give their operand itself when they have nothing to do.
constexpr std::string_view kMayGiveOperand[] = {"adjoint",
                                                "alpha_dropout",
                                                "atleast_1d",
                                                "atleast_2d",
                                                "atleast_3d",
                                                "broadcast_tensors",
                                                "conj",
                                                "contiguous",
                                                "cpu",
                                                "cuda",
                                                "dropout",
                                                "feature_alpha_dropout",
                                                "feature_dropout",
                                                "flatten",
                                                "lift_fresh",
                                                "mH",
                                                "mT",
                                                "matrix_H",
                                                "positive",
                                                "real",
                                                "resolve_conj",
                                                "resolve_neg",
                                                "to",
                                                "type_as"};

const Arg& Keyword(const std::vector<NamedArg>& keywords, std::string_view name,
                   const Arg& fallback) {
  const auto found = std::ranges::find(keywords, name, &NamedArg::name);
  return found == keywords.end() ? fallback : found->arg;
}

bool IsUnknownExtension(std::string_view op) {
  return !op.starts_with("aten::") && !op.starts_with("prim::") &&
         ops::FindOperator(op).rows.empty();
}

bool IsPlainInteger(const Type& type) {
  return type.dtype == DType::kI64 && type.rank() == 0;
}

}  // namespace

Value* Recorder::Constant(const HostTensor& tensor, std::string name) {
  Value* value = builder_.Constant(tensor, std::move(name));
  removable_.insert(value->producer);
  if (tensor.numel() <= kMaxFollowedElements) Remember(value, {tensor});
  return value;
}

const HostTensor* Recorder::ReadSaved(const Value* value) {
  if (value == nullptr || written_constants_.contains(value)) return nullptr;
  read_constants_.insert(value);
  return value->constant();
}

absl::StatusOr<Arg> Recorder::Call(std::string_view op, std::vector<Arg> args,
                                   std::vector<NamedArg> keywords,
                                   std::optional<size_t> count) {
  Value* self = args.empty() ? nullptr : args[0].value();
  if (op == "aten::item" && self != nullptr) {
    if (Arg integer = IntegerIn(self); !integer.is_none()) return integer;
  }
  if (op.starts_with("python::")) {
    if (auto number = Evaluate(op, args, keywords)) return *std::move(number);
  }
  if (self != nullptr && ReadsLayout(op) && copies_.contains(Root(self))) {
    return absl::UnimplementedError(absl::StrCat(
        op,
        " of a tensor that the export holds as a copy, such as an item of a "
        "list, is not supported",
        Cite(builder_.location()),
        "\n  Call it on a .clone(memory_format=torch.contiguous_format)."));
  }
  const bool reshapes = self != nullptr && IsReshapeInPlace(op);
  if (reshapes) {
    FERRY_RETURN_IF_ERROR(CheckMayReshape(op, *self));
    identities_.Reshape(builder_, op, args, keywords);
  }
  Contents contents = {.integer = IntegerResult(op, args, keywords)};
  const size_t first = builder_.block().nodes.size();
  Arg result = builder_.Call(op, std::move(args), std::move(keywords), count);
  if (builder_.block().nodes.size() == first) return result;
  ++node_count_;
  const Node* node = builder_.block().nodes.back().get();
  for (const auto& output : node->outputs) {
    if (Value* base = BaseOf(*output)) {
      Value* root = Root(base);
      roots_[output.get()] = root;
    }
  }
  if (reshapes && result.value()) builder_.SetLike(self, result);
  if (reshapes || (self != nullptr && (IsWrite(op) || op == "aten::detach_"))) {
    if (read_constants_.contains(Root(self))) {
      return absl::UnimplementedError(
          absl::StrCat("changing a tensor that a quantized layer has packed is "
                       "not supported",
                       Cite(builder_.location())));
    }
    if (Root(self)->constant() != nullptr)
      written_constants_.insert(Root(self));
    Forget(self);
    if (!contents.integer.is_none() && IsLocal(*Root(self))) {
      Remember(self, std::move(contents));
    }
    return Arg(self);
  }
  if (Arg same = TrackIdentity(*node, result); same != result) return same;
  if (copies_.contains(result.value())) return result;
  if (const auto value = IsSmall(result) ? Evaluate(op, node->args, node->attrs)
                                         : std::nullopt;
      value && value->ok()) {
    removable_.insert(node);
    if ((*value)->is_number()) return **value;
    if ((*value)->tensor()) contents.elements = *(*value)->tensor();
  }
  if (result.value() && (contents.elements || !contents.integer.is_none())) {
    removable_.insert(node);
    Remember(result.value(), std::move(contents));
  }
  if (op.starts_with("python::") ||
      IsOneOf(op, {"aten::size", "aten::numel"})) {
    removable_.insert(node);
  }
  return result;
}

absl::Status Recorder::CheckMayReshape(std::string_view op,
                                       const Value& tensor) const {
  if (!in_region()) return absl::OkStatus();
  const ValueSet inside = DefinedIn(builder_.block());
  if (std::ranges::all_of(identities_.Candidates(&tensor),
                          [&](const Value* v) { return inside.contains(v); })) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      absl::StrCat(op,
                   " on a tensor that may come from outside a branch or a loop "
                   "is not supported",
                   Cite(builder_.location())));
}

Arg Recorder::TrackIdentity(const Node& node, const Arg& result) {
  const std::string_view name = absl::StripPrefix(node.op, "aten::");
  // The table makes these copy, but in PyTorch some arguments give a view.
  const Arg& operands = node.arg(name == "einsum" ? 1 : 0);
  if (IsOneOf(name, {"sum_to_size", "conj_physical"}) ||
      (IsOneOf(name, {"einsum", "cartesian_prod"}) &&
       operands.items().size() == 1)) {
    StandsFor(result.value(), operands);
  }
  if (std::ranges::count(kMayGiveOperand, name) == 0) return result;
  return result.MapLeaves([&](const Arg& leaf) -> Arg {
    Value* operand = leaf.value() ? BaseOf(*leaf.value()) : nullptr;
    Value* typed = builder_.Inferred(leaf).value_or(Arg()).value();
    if (operand == nullptr || typed == nullptr) return leaf;
    // Whether sizes broadcast may change once they are declared dynamic.
    const bool same = builder_.Inferred(operand) == Arg(typed);
    if (same && name != "broadcast_tensors") return operand;
    if (name == "contiguous" && typed->DefinedBy("ferry::contiguous")) {
      identities_.IsIfContiguous(leaf.value(), operand,
                                 typed->producer->arg(1));
    } else if (same || typed->DefinedBy("ferry::contiguous") ||
               (name == "broadcast_tensors" &&
                typed->rank() == builder_.TypeOf(operand).rank())) {
      identities_.MayBe(leaf.value(), operand);
    }
    return leaf;
  });
}

void Recorder::StandsFor(const Value* copy, const Arg& originals) {
  if (copy == nullptr) return;
  originals.ForEachLeaf([&](const Arg& original) {
    if (original.value() == nullptr) return;
    copies_[copy].push_back(original.value());
    identities_.MayBe(copy, original.value());
    roots_.erase(copy);
  });
}

int64_t Recorder::FollowedUpTo(int64_t count) const {
  return std::ranges::count_if(
      known_, [&](const auto& group) { return group.second.since <= count; });
}

bool Recorder::IsSmall(const Arg& result) const {
  const Type type = builder_.TypeOf(result);
  const std::optional<Dims> dims = StaticDims(type.shape);
  return type.known() && dims &&
         CountElements(*dims).value_or(INT64_MAX) <= kMaxFollowedElements;
}

// Nothing unless every operand is known and the result is always the same.
std::optional<absl::StatusOr<Arg>> Recorder::Evaluate(
    std::string_view op, const std::vector<Arg>& args,
    const std::vector<NamedArg>& keywords) const {
  // Vectors stay in the graph, where the export checks what their signs affect.
  bool known = !ops::VectorResultsOf(op) && !ReadsLayout(op);
  const auto concrete = [&](const Arg& leaf) -> Arg {
    if (leaf.value() == nullptr || !known) return leaf;
    if (const auto group = known_.find(Root(leaf.value()));
        group != known_.end()) {
      const auto found = group->second.values.find(leaf.value());
      if (found != group->second.values.end() && found->second.elements) {
        return found->second.elements->ReadOnly();
      }
    }
    known = false;
    return leaf;
  };
  std::vector<Arg> values = args;
  std::vector<NamedArg> named = keywords;
  for (Arg& arg : values) arg = arg.MapLeaves(concrete);
  for (NamedArg& each : named) each.arg = each.arg.MapLeaves(concrete);
  if (!known) return std::nullopt;
  eval::Effects effects;
  absl::StatusOr<Arg> result =
      eval::Apply(op, values, named, effects, builder_.location());
  if (effects.drew_random) return std::nullopt;
  return result;
}

Arg Recorder::IntegerIn(const Arg& arg) const {
  if (arg.value() == nullptr)
    return arg.kind() == Arg::Kind::kInt ? arg : Arg();
  const Type type = builder_.TypeOf(arg);
  if (!IsPlainInteger(type)) return {};
  if (type.number) return arg;
  const auto group = known_.find(Root(arg.value()));
  if (group == known_.end()) return {};
  const auto found = group->second.values.find(arg.value());
  if (found == group->second.values.end()) return {};
  const Contents& contents = found->second;
  return contents.elements ? eval::NumberIn(*contents.elements)
                           : contents.integer;
}

// The number that the result holds, if it is a 0-d i64 tensor computed from
// such numbers.
Arg Recorder::IntegerResult(std::string_view op, const std::vector<Arg>& args,
                            const std::vector<NamedArg>& keywords) {
  if (args.empty() || !absl::ConsumePrefix(&op, "aten::")) return {};
  absl::ConsumeSuffix(&op, "_");
  Arg a = IntegerIn(args[0]);
  if (a.is_none()) return a;
  if (IsOneOf(op, {"scalar_tensor", "to"})) {
    const Arg fallback = op == "to" ? DType::kI64 : DType::kF32;
    return Keyword(keywords, "dtype", fallback) == Arg(DType::kI64) ? a : Arg();
  }
  if (IsOneOf(op, {"detach", "clone", "contiguous", "alias"})) return a;
  if (op == "neg") return OnIntegers("python::neg", {a});
  // The second argument of max and min may be an axis.
  const bool axis = IsOneOf(op, {"max", "min"}) && args.size() > 1 &&
                    (!args[1].value() || builder_.TypeOf(args[1]).number);
  const Arg b = args.size() < 2 || axis ? Arg() : IntegerIn(args[1]);
  const Arg one = 1, none;
  if (b.is_none() || args.size() > 3 ||
      (args.size() == 3 ? args[2] : Keyword(keywords, "alpha", one)) != one) {
    return {};
  }
  if (op == "rsub") return OnIntegers("python::sub", {b, a});
  if (op == "pow" && b.AsInt() >= 0) return OnIntegers("python::pow", {a, b});
  if (op == "div") {
    const std::string_view mode =
        Keyword(keywords, "rounding_mode", none).text();
    if (mode == "trunc") return Truncated(a, b);
    if (mode == "floor") op = "floor_divide";
  }
  for (const auto& [on_tensors, on_numbers] : kOnIntegers) {
    if (op == on_tensors) return OnIntegers(on_numbers, {a, b});
  }
  return {};
}

Arg Recorder::OnIntegers(std::string_view op, std::vector<Arg> operands) {
  if (std::ranges::any_of(operands, &Arg::is_none)) return {};
  return Call(op, std::move(operands)).value_or(Arg());
}

Arg Recorder::Truncated(const Arg& dividend, const Arg& divisor) {
  const auto is_natural = [&](const Arg& x) {
    return OnIntegers("python::ge", {x, 0}) == Arg(true);
  };
  if (!is_natural(divisor)) return {};
  if (is_natural(dividend)) {
    return OnIntegers("python::floordiv", {dividend, divisor});
  }
  const auto part = [&](const Arg& x) {
    return OnIntegers("python::floordiv",
                      {OnIntegers("python::sym_max", {x, 0}), divisor});
  };
  const Arg above = part(dividend);
  return OnIntegers("python::sub",
                    {above, part(OnIntegers("python::neg", {dividend}))});
}

void Recorder::Remember(Value* value, Contents contents) {
  if (contents.integer.AsInt()) {
    contents.elements = eval::AsTensor(contents.integer);
  }
  Group& group = known_.try_emplace(Root(value), node_count_).first->second;
  group.values[value] = std::move(contents);
}

void Recorder::Forget(Value* written) {
  Value* root = Root(written);
  if (MayBeAnother(*root) || copies_.contains(root)) return known_.clear();
  known_.erase(root);
  if (root->constant() == nullptr) return;
  absl::erase_if(known_, [&](const auto& group) {
    const HostTensor* other = group.first->constant();
    return other != nullptr && root->constant()->Overlaps(*other);
  });
}

Value* Recorder::Root(Value* value) const {
  const auto found = roots_.find(value);
  return found == roots_.end() ? value : found->second;
}

bool Recorder::IsLocal(const Value& value) const {
  return !in_region() || Defines(builder_.block(), value);
}

void Recorder::RemoveUnused() {
  // Any other node may be why a size was taken to be known.
  RemoveDeadCode(builder_.program().graph, [&](const Node& node) {
    if (node.regions.empty()) return !removable_.contains(&node);
    bool needed = false;
    for (const Block& region : node.regions) {
      // An operator of another library may write to any of its operands.
      Walk(region, [&](const Node& inner) {
        needed |= inner.Is(kAssumeOp) || IsWrite(inner.op) ||
                  IsUnknownExtension(inner.op);
      });
    }
    return needed;
  });
}

}  // namespace ferry::torchscript
