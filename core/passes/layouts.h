#ifndef FERRY_CORE_PASSES_LAYOUTS_H_
#define FERRY_CORE_PASSES_LAYOUTS_H_

// Follows the strides and the offset that PyTorch would give each tensor of a
// source program. Elaboration does so at symbolic sizes, and the evaluator at
// concrete ones.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/passes/size_cases.h"

namespace ferry {

class Layout;
using LayoutPtr = std::shared_ptr<Layout>;

// How one tensor lies in memory. Nothing is computed until `cases` is called.
class Layout {
 public:
  using Rule = std::function<Placement(SizeCase&, std::span<const Placement>)>;

  // `tensor` is a value of the graph under construction, or a HostTensor.
  explicit Layout(Arg tensor);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  ~Layout();

  // The result is kept, so `sizes` must hold wherever the tensor exists.
  const Cases& cases(const ShapeEnv& sizes);
  Placement Pick(SizeCase& c) const { return c.Pick(*cases_, type.shape); }
  // The tensor that this is known to be a view of, or else itself. Call `cases`
  // first.
  Layout& storage() { return storage_ ? *storage_ : *this; }

  Arg tensor;
  Type type;
  // Gives the placement from those of the operands. Without it, none is known.
  Rule rule;
  std::vector<LayoutPtr> operands;
  std::optional<Placement> fallback;  // For where the rule gives up.
  bool is_view = false;               // Of the first operand, unless it copies.
  bool may_copy = false;
  bool takes_empty_operands = false;
  // The strides are the row-major ones, also if there are no elements.
  bool is_plain = false;
  bool is_usual = false;  // No rule is about this operator in particular.

 private:
  void Resolve(const ShapeEnv& sizes);

  CasesPtr cases_;
  LayoutPtr storage_;
};

// A call whose tensors have types.
struct LayoutCall {
  std::string_view op;
  std::span<const Arg> args;
  std::span<const NamedArg> keywords;
  std::vector<LayoutPtr> operands;  // Of its tensors, in order.
};

// Of each item of `result`, which the builder gave; null for a number. If the
// call has run, `actual` has the tensors that it gave.
std::vector<LayoutPtr> LayoutsOfResults(const LayoutCall& call,
                                        const Arg& result,
                                        const Arg& actual = {});

// Whether the channels are last, for a tensor that has the strides of that
// format or of the row-major one, and no offset, at every size.
std::optional<bool> FixedFormat(const ShapeEnv& sizes, Layout& layout);
// The reverse. Null for no format.
LayoutPtr LayoutInFormat(const Arg& tensor, std::optional<bool> channels_last);

// The layouts of a source graph's values.
class Layouts {
 public:
  // `meaning` is the tensor that `value` stands for. Unless it has been set,
  // the layout of an input is contiguous, a weight has its own, and any other
  // is not known.
  LayoutPtr Of(const Value* value, const Arg& meaning);
  // Of the tensors among a node's arguments, given what those stand for.
  std::vector<LayoutPtr> OfOperands(const Node& node, std::span<const Arg> args,
                                    std::span<const NamedArg> keywords);

  void SetInputs(const Block& graph) { graph_ = &graph; }
  // Null forgets it.
  void Set(const Value* value, LayoutPtr layout);
  // For the outputs, and for the operand of an in-place view such as t_.
  void SetResults(const Node& node, std::span<const LayoutPtr> layouts);
  // Takes in a node of kLayoutOp.
  void Record(const Node& node, const Arg& meaning);

 private:
  const Block* graph_ = nullptr;
  absl::flat_hash_map<const Value*, LayoutPtr> layouts_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUTS_H_
