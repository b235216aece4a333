#ifndef FERRY_CORE_FRONTENDS_WRITES_ALIASES_H_
#define FERRY_CORE_FRONTENDS_WRITES_ALIASES_H_

// Which values of a source graph share memory, as its operators alone tell.

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

using ValueSet = absl::flat_hash_set<const Value*>;
using ValueEdges = absl::flat_hash_map<const Value*, std::vector<const Value*>>;

bool Intersect(const ValueSet& a, const ValueSet& b);

// Whether the operator changes the elements of its first argument.
bool IsWrite(std::string_view op);
// Whether it changes the shape of its first argument, as squeeze_ does.
bool IsReshapeInPlace(std::string_view op);

// The operand that `value` may be a view of, or null.
Value* BaseOf(const Value& value);
// The last of the chain of bases.
Value* RootOf(Value* value);
// Whether `root` comes from control flow, and so may be any other tensor.
bool MayBeAnother(const Value& root);

// Whether `value` is a parameter of `block`, or a result of one of its nodes.
bool Defines(const Block& block, const Value& value);
// Those values, and those of the regions in `block`.
ValueSet DefinedIn(const Block& block);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_WRITES_ALIASES_H_
