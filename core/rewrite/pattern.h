#ifndef FERRY_CORE_REWRITE_PATTERN_H_
#define FERRY_CORE_REWRITE_PATTERN_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/ir/graph.h"

namespace ferry::rewrite {

// Describes a value by how it is computed, and names the parts. This is a
// product that nothing else reads, plus a bias on either side:
//
//   Op(kAdd, {Op(kMatMul, {"a", "b"}).UsedOnce(), "bias"}).Commutative()
//
// A name that occurs twice stands for one value, as in Op(kMul, {"x", "x"}).
// Names must outlive the pattern, as string literals do.
class Pattern {
 public:
  // Any value.
  // NOLINTNEXTLINE(google-explicit-constructor): operands are listed bare.
  Pattern(const char* name) : name_(name) {}
  Pattern(const Pattern&);
  Pattern& operator=(const Pattern&);
  ~Pattern();

  // Each of these gives a copy with one more property.
  Pattern As(std::string_view name) const;
  // The operand may be omitted, and its name then stands for null.
  Pattern Optional() const;
  // Only one operand or result in the whole graph reads the value.
  Pattern UsedOnce() const;
  Pattern Where(std::function<bool(const Value&)> condition) const;
  // The node's attribute equals `value`. None stands for an absent one.
  Pattern With(std::string_view attribute, Arg value) const;
  // The node's two operands may come in either order.
  Pattern Commutative() const;
  // The value is this output of its node, instead of any.
  Pattern Output(size_t index) const;
  // For a pattern with several roots: `other` must match a later node of the
  // same block. It is looked for among the users of one of its own operands,
  // which must be a name that this pattern has too.
  Pattern Beside(const Pattern& other) const;

  // The operators that the first root may have; empty for any.
  const std::vector<OpName>& ops() const { return ops_; }
  // Whether any part of it has a `Where`.
  bool HasConditions() const;

 private:
  friend class Match;
  friend Pattern Op(const std::vector<OpName>&);
  friend Pattern Op(const std::vector<OpName>&, const std::vector<Pattern>&);
  friend Pattern OneOf(const std::vector<Pattern>&);

  std::string_view name_;
  bool is_node_ = false, lists_operands_ = false;
  bool optional_ = false, used_once_ = false, commutative_ = false;
  std::optional<size_t> output_;
  std::vector<OpName> ops_;
  std::vector<Pattern> operands_, alternatives_, other_roots_;
  std::vector<NamedArg> attributes_;
  std::vector<std::function<bool(const Value&)>> conditions_;
};

// A node with one of these operators, or with any if the list is empty. Where
// operands are listed, the node has no others.
Pattern Op(const std::vector<OpName>& ops);
Pattern Op(const std::vector<OpName>& ops,
           const std::vector<Pattern>& operands);
Pattern Op(const OpName& op);
Pattern Op(const OpName& op, const std::vector<Pattern>& operands);
Pattern AnyOp();
Pattern Constant(std::string_view name);
// The first of these with which the whole pattern matches.
Pattern OneOf(const std::vector<Pattern>& alternatives);

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_PATTERN_H_
