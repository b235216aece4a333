#include "ferry/core/frontends/torchscript/known_flags.h"

namespace ferry::torchscript {
namespace {

// Formulas share their parts, so following them to the end could take long.
constexpr int kMaxFormulaDepth = 8;

}  // namespace

void KnownFlags::Learn(const Arg& flag, bool answer, int depth) {
  const Value* value = flag.value();
  if (value == nullptr || depth > kMaxFormulaDepth) return;
  answers_[value] = answer;
  if (const Node* node = value->DefinedBy("python::not_"))
    Learn(node->arg(0), !answer, depth + 1);
  if (const Node* node =
          value->DefinedBy(answer ? "python::and_" : "python::or_")) {
    for (const Arg& part : node->args) Learn(part, answer, depth + 1);
  }
}

std::optional<bool> KnownFlags::Find(const Arg& flag, int depth) const {
  if (const std::optional<int64_t> literal = flag.AsInt()) return *literal != 0;
  const Value* value = flag.value();
  if (value == nullptr || depth > kMaxFormulaDepth) return std::nullopt;
  if (const auto found = answers_.find(value); found != answers_.end())
    return found->second;
  if (const Node* node = value->DefinedBy("python::not_")) {
    const std::optional<bool> opposite = Find(node->arg(0), depth + 1);
    return opposite ? std::optional(!*opposite) : std::nullopt;
  }
  for (const bool decisive : {false, true}) {
    const Node* node =
        value->DefinedBy(decisive ? "python::or_" : "python::and_");
    if (node == nullptr) continue;
    const std::optional<bool> a = Find(node->arg(0), depth + 1),
                              b = Find(node->arg(1), depth + 1);
    if (a == decisive || b == decisive) return decisive;
    if (a && b) return !decisive;
  }
  return std::nullopt;
}

}  // namespace ferry::torchscript
