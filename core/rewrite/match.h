#ifndef FERRY_CORE_REWRITE_MATCH_H_
#define FERRY_CORE_REWRITE_MATCH_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ferry/core/rewrite/pattern.h"

namespace ferry::rewrite {

// What matching needs to know besides the nodes themselves.
class GraphFacts {
 public:
  virtual ~GraphFacts() = default;

  virtual int UseCount(const Value* value) = 0;
  virtual std::vector<Node*> Users(const Value* value) = 0;
  // Whether `node` may be replaced together with the root being matched.
  virtual bool CanBeOtherRoot(const Node& node) = 0;
};

// One way in which a pattern fits a graph.
class Match {
 public:
  explicit Match(GraphFacts& facts) : facts_(facts) {}

  // Calls `accept` for each way in which `pattern` fits with its first root at
  // `root`, until that returns true. Meanwhile, this describes that way.
  bool Find(const Pattern& pattern, Node& root,
            absl::FunctionRef<bool()> accept);

  // Null for an omitted operand, and for a name of another alternative.
  Value* operator[](std::string_view name) const;
  // The node that gives the value of this name.
  const Node& node(std::string_view name) const {
    return *(*this)[name]->producer;
  }

  const Node& root() const { return *roots_[0]; }
  std::span<Node* const> roots() const { return roots_; }
  // Of the first root.
  const Arg& attr(std::string_view name) const { return root().attr(name); }
  const Type& type(size_t output = 0) const {
    return root().output(output)->type;
  }

  bool IsUsedOnce(const Value* value) const {
    return facts_.UseCount(value) == 1;
  }
  // The node that reads the value, if nothing else does. Otherwise null.
  const Node* OnlyUser(const Value* value) const;

 private:
  // Each of these calls `next` for every way in which its part fits.
  using Next = absl::FunctionRef<bool()>;
  bool FitValue(const Pattern& pattern, Value* value, Next next);
  bool FitNode(const Pattern& pattern, const Node& node, Next next);
  bool FitOperands(const Pattern& pattern, const Node& node, size_t first,
                   bool swapped, Next next);
  bool FitRoot(const Pattern& pattern, Node& node, Next next);
  bool FitOtherRoots(std::span<const Pattern> patterns, Next next);

  GraphFacts& facts_;
  std::vector<std::pair<std::string_view, Value*>> names_;
  std::vector<Node*> roots_;
};

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_MATCH_H_
