#include "ferry/core/frontends/torchscript/identities.h"

#include <algorithm>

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

void Identities::Reshape(const Value* value, const LocationPtr& location) {
  for (const Value* other : Closure(Candidates(value), may_have_become_)) {
    if (other != value) maybe_reshaped_.emplace(other, location);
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
