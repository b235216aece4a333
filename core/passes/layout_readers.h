#ifndef FERRY_CORE_PASSES_LAYOUT_READERS_H_
#define FERRY_CORE_PASSES_LAYOUT_READERS_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/layouts.h"

namespace ferry {

struct ResultWithLayouts {
  Arg result;
  std::vector<LayoutPtr> layouts;  // Of its items.
};

// Calls an operator on tensors of the kind that layouts hold.
using OperatorCaller =
    absl::FunctionRef<Arg(std::string_view op, std::span<const Arg> args)>;

// Computes a call for which `ReadsLayout` holds. The rows of these operators
// are right only for a tensor that is a whole row-major storage. `sizes` is as
// for `Layout::cases`. Failures go to the builder.
ResultWithLayouts ReadLayout(ops::Builder& builder, const ShapeEnv& sizes,
                             const LayoutCall& call, OperatorCaller caller);

// Something of the type that such a call gives, of which nothing else is known.
Arg OpaqueResult(ops::Builder& builder, const LayoutCall& call);

// `builder.Apply` for any operator, which also follows layouts.
ResultWithLayouts ApplyWithLayouts(ops::Builder& builder, const ShapeEnv& sizes,
                                   const LayoutCall& call);

// The sizes at which a tensor whose layout `may_copy` is a view. The answer for
// a tensor without elements is arbitrary.
std::optional<Condition> WhereIsView(const ShapeEnv& sizes, Layout& layout);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUT_READERS_H_
