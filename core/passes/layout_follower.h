#ifndef FERRY_CORE_PASSES_LAYOUT_FOLLOWER_H_
#define FERRY_CORE_PASSES_LAYOUT_FOLLOWER_H_

#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/control_flow.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/layouts.h"

namespace ferry {

// Builds the nodes of a source graph for elaboration, and follows their layouts
// where those matter. `args` and `keywords` are what a node's stand for.
class LayoutFollower {
 public:
  // Both must outlive it. The builder is at the start of its graph.
  LayoutFollower(const Block& source, ops::Builder& builder);

  // Comes before each node: a region that is built again gives its values anew.
  void Forget(const Node& node);
  // For a node of kLayoutOp.
  void Record(const Node& node, std::span<const Arg> args);
  // As `Builder::Apply`. Notes on a reshape whether it is a view.
  Arg Apply(const Node& node, std::span<const Arg> args,
            std::span<const NamedArg> keywords);
  // As `ops::Loop`.
  std::vector<Arg> Loop(const Node& node, const std::vector<Arg>& args,
                        const ops::RegionBody& body);
  // Comes after `ops::If`.
  void AfterIf(const Node& node, const Arg& condition,
               std::span<const Arg> results,
               absl::FunctionRef<Arg(const Value*)> meaning_of);

 private:
  // As `FixedFormat`, if the layout is needed.
  std::optional<bool> FormatOf(const Value* value, const Arg& meaning);
  ShapeEnv SizesOutsideRegions() const;

  ops::Builder& builder_;
  const Block* top_;
  ShapeEnv declared_sizes_;
  LayoutUses uses_;
  Layouts layouts_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUT_FOLLOWER_H_
