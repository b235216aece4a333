#include "ferry/core/rewrite/pattern.h"

#include <string>

namespace ferry::rewrite {

Pattern::Pattern(const Pattern&) = default;
Pattern& Pattern::operator=(const Pattern&) = default;
Pattern::~Pattern() = default;

Pattern Pattern::As(std::string_view name) const {
  Pattern copy = *this;
  copy.name_ = name;
  return copy;
}

Pattern Pattern::Optional() const {
  Pattern copy = *this;
  copy.optional_ = true;
  return copy;
}

Pattern Pattern::UsedOnce() const {
  Pattern copy = *this;
  copy.used_once_ = true;
  return copy;
}

Pattern Pattern::Where(std::function<bool(const Value&)> condition) const {
  Pattern copy = *this;
  copy.conditions_.push_back(std::move(condition));
  return copy;
}

Pattern Pattern::With(std::string_view attribute, Arg value) const {
  Pattern copy = *this;
  copy.attributes_.push_back({std::string(attribute), std::move(value)});
  return copy;
}

Pattern Pattern::Commutative() const {
  Pattern copy = *this;
  copy.commutative_ = true;
  return copy;
}

Pattern Pattern::Output(size_t index) const {
  Pattern copy = *this;
  copy.output_ = index;
  return copy;
}

Pattern Pattern::Beside(const Pattern& other) const {
  Pattern copy = *this;
  copy.other_roots_.push_back(other);
  return copy;
}

bool Pattern::HasConditions() const {
  for (const auto* parts : {&operands_, &alternatives_, &other_roots_}) {
    for (const Pattern& part : *parts) {
      if (part.HasConditions()) return true;
    }
  }
  return !conditions_.empty();
}

Pattern Op(const std::vector<OpName>& ops) {
  Pattern pattern = "";
  pattern.is_node_ = true;
  pattern.ops_ = ops;
  return pattern;
}

Pattern Op(const std::vector<OpName>& ops,
           const std::vector<Pattern>& operands) {
  Pattern pattern = Op(ops);
  pattern.lists_operands_ = true;
  pattern.operands_ = operands;
  return pattern;
}

Pattern Op(const OpName& op) { return Op(std::vector{op}); }

Pattern Op(const OpName& op, const std::vector<Pattern>& operands) {
  return Op(std::vector{op}, operands);
}

Pattern AnyOp() { return Op(std::vector<OpName>()); }

Pattern Constant(std::string_view name) { return Op(kConstantOp).As(name); }

Pattern OneOf(const std::vector<Pattern>& alternatives) {
  Pattern pattern = "";
  pattern.alternatives_ = alternatives;
  bool any_op = false;
  for (const Pattern& each : alternatives) {
    any_op |= each.ops_.empty();
    pattern.ops_.insert(pattern.ops_.end(), each.ops_.begin(), each.ops_.end());
  }
  if (any_op) pattern.ops_.clear();
  return pattern;
}

}  // namespace ferry::rewrite
