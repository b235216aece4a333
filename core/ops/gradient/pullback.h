#ifndef FERRY_CORE_OPS_GRADIENT_PULLBACK_H_
#define FERRY_CORE_OPS_GRADIENT_PULLBACK_H_

// Reverse-mode differentiation of the primitives.

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ferry/core/ops/call.h"

namespace ferry::ops::gradient {

using Vals = std::vector<Val>;

// The gradients of `inputs`, given those of the results of `function`, which
// may be absent. The nodes of `function` stay in the graph, unused unless a
// rule reads them. An input that no result depends on gets zeros.
Vals Pullback(const Vals& inputs, const Vals& gradients,
              absl::FunctionRef<Arg(const Vals&)> function);
Val Pullback(const Val& input, const Val& gradient,
             absl::FunctionRef<Val(const Val&)> function);

// The backward operator `c` of the linear operator `op`, whose first operand
// has `shape` and whose other arguments follow.
Val Transposed(const Call& c, const Shape& shape, std::string_view op,
               std::initializer_list<Arg> rest,
               std::span<const NamedArg> keywords = {});

// The same value, through which no gradient flows.
Val Detached(const Val& x);
Val Zeros(const Val& like, const Shape& shape);
inline Val Zeros(const Val& like) { return Zeros(like, like.shape()); }
// Undoes the broadcasting of `shape`, also where only a run can tell which axes
// were stretched.
Val SumTo(Val x, const Shape& shape);
// `count` elements of an axis, which is known to have them, from `start` on.
Val Cropped(const Val& x, int64_t axis, const Expr& start, const Expr& count);

// The gradient so far of each value that depends on the inputs; absent if none.
using Adjoints = absl::flat_hash_map<const Value*, Val>;

// One node on the way back, with its arguments.
class Step : public Call {
 public:
  Step(Builder& builder, const Schema& schema, const Node& node,
       Adjoints& adjoints)
      : Call(builder, schema, node.args), node_(node), adjoints_(adjoints) {}

  Val result(size_t index = 0) const {
    return {&builder(), node_.output(index)};
  }
  size_t result_count() const { return node_.outputs.size(); }
  // Of a result. Zeros if nothing used it.
  Val gradient(size_t index = 0) const;

  // Adds to the gradient of an operand, if that is needed. Broadcasting is
  // undone here.
  void Pass(const Val& operand, absl::FunctionRef<Val()> gradient) const;
  void Pass(std::string_view name, absl::FunctionRef<Val()> gradient) const {
    Pass(tensor(name), gradient);
  }
  // Differentiates another way to compute the node, from the named operands.
  void PassThrough(std::initializer_list<std::string_view> names,
                   absl::FunctionRef<Arg(const Vals&)> formula) const;
  bool Needs(const Val& operand) const {
    return adjoints_.contains(operand.value());
  }

 private:
  const Node& node_;
  Adjoints& adjoints_;
};

struct Rule {
  std::string_view primitive;  // Without its namespace.
  void (*apply)(const Step&);
};

// Each table is defined in the file of its name.
std::span<const Rule> ElementwiseRules();
std::span<const Rule> LayoutRules();
std::span<const Rule> NetworkRules();
void RecurrentRule(const Step& step);

// The gradient of x, given that of `normalized`: x less its mean over `axes`,
// times `scale`, the inverse of its deviation there.
Val ThroughNormalization(const Val& gradient, const Val& normalized,
                         const Val& scale, const Dims& axes);
// Adds each element of `gradient` to the place that its index names, in the
// last `axes` axes of `x`.
Val ThroughMaxPool(const Val& gradient, const Val& x, const Val& indices,
                   int64_t axes);

}  // namespace ferry::ops::gradient

#endif  // FERRY_CORE_OPS_GRADIENT_PULLBACK_H_
