#include "ferry/core/frontends/torchscript/identities.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ferry::torchscript {
namespace {

ValueSet Closure(ValueSet values, const ValueEdges& edges) {
  std::vector<const Value*> pending(values.begin(), values.end());
  while (!pending.empty()) {
    const auto next = edges.find(pending.back());
    pending.pop_back();
    if (next == edges.end()) continue;
    for (const Value* value : next->second) {
      if (values.insert(value).second) pending.push_back(value);
    }
  }
  return values;
}

}  // namespace

void Identities::MayBe(const Value* value, const Value* other) {
  if (value == nullptr || other == nullptr) return;
  may_be_[value].push_back(other);
  may_have_become_[other].push_back(value);
}

ValueSet Identities::Candidates(const Value* value) const {
  return Closure({value}, may_be_);
}

bool Identities::MayBeSame(const Value* a, const Value* b) const {
  return Intersect(Candidates(a), Candidates(b));
}

void Identities::IsIfContiguous(Value* result, Value* operand,
                                const Arg& format) {
  MayBe(result, operand);
  for (const Value* value : {result, operand})
    conversions_of_[value].push_back(conversions_.size());
  conversions_.push_back({result, operand, format});
}

Arg Identities::AskIfSame(SourceBuilder& builder, const Value* a,
                          const Value* b) const {
  const auto found = conversions_of_.find(a);
  if (found == conversions_of_.end() || a == b) return {};
  for (const size_t index : found->second) {
    const Conversion& conversion = conversions_[index];
    if (conversion.result != b && conversion.operand != b) continue;
    if (!conversion.is_past) {
      return builder.Call("aten::is_contiguous",
                          {conversion.operand, conversion.format});
    }
    if (conversion.same) return *conversion.same;
  }
  return {};
}

void Identities::Settle(SourceBuilder& builder, Conversion& conversion) {
  if (std::exchange(conversion.is_past, true)) return;
  const Arg flag = builder.Peek("aten::is_contiguous",
                                {conversion.operand, conversion.format}, {});
  const Truth truth =
      flag.is_number() ? builder.sizes().Decide(flag.cond()) : Truth::kUnknown;
  // Sizes that are static now may yet be declared dynamic.
  if (truth == Truth::kUnknown || !builder.program().static_sizes_are_literals)
    return;
  conversion.same = truth == Truth::kTrue;
  if (*conversion.same) return;
  std::erase(may_be_[conversion.result], conversion.operand);
  std::erase(may_have_become_[conversion.operand], conversion.result);
}

void Identities::Reshape(SourceBuilder& builder, std::string_view op,
                         std::vector<Arg> args,
                         const std::vector<NamedArg>& keywords) {
  Value* self = args[0].value();
  // With whether each is certainly `self`.
  std::vector<std::pair<Value*, bool>> twins = {{self, true}};
  ValueSet followed = {self};
  for (size_t i = 0; i < twins.size(); ++i) {
    const auto [twin, certain] = twins[i];
    for (const size_t index : conversions_of_[twin]) {
      Conversion& conversion = conversions_[index];
      if (!Defines(builder.block(), *conversion.result)) {
        conversion.is_past = true;
        continue;
      }
      Settle(builder, conversion);
      Value* other =
          conversion.result == twin ? conversion.operand : conversion.result;
      if (conversion.same != false && followed.insert(other).second)
        twins.emplace_back(other, certain && conversion.same == true);
    }
  }
  for (const auto& [twin, certain] : std::span(twins).subspan(1)) {
    args[0] = twin;
    const Value* changed = builder.Peek(op, args, keywords).value();
    const Type old = builder.TypeOf(twin);
    if (changed == nullptr || (!certain && changed->rank() != old.rank())) {
      followed.erase(twin);
      continue;
    }
    Type type = changed->type;
    for (int axis = 0; !certain && axis < type.rank(); ++axis) {
      if (type.shape[axis] != old.shape[axis])
        type.shape[axis] = Expr::Invalid();
    }
    builder.SetType(twin, std::move(type));
  }
  for (const Value* other : Closure(Candidates(self), may_have_become_)) {
    if (!followed.contains(other))
      maybe_reshaped_.emplace(other, builder.location());
  }
}

absl::Status Identities::CheckShapeKnown(const Arg& arg,
                                         const LocationPtr& reader) const {
  absl::Status status;
  arg.ForEachLeaf([&](const Arg& leaf) {
    const auto found = maybe_reshaped_.find(leaf.value());
    if (found == maybe_reshaped_.end()) return;
    status = absl::UnimplementedError(absl::StrCat(
        "this reads a tensor whose shape an in-place operator may or may not "
        "have changed",
        Cite(reader),
        "\n  It depends on whether two tensors are one object; use the "
        "operator without `_`",
        Cite(found->second)));
  });
  return status;
}

}  // namespace ferry::torchscript
