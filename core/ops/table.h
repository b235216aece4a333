#ifndef FERRY_CORE_OPS_TABLE_H_
#define FERRY_CORE_OPS_TABLE_H_

#include <span>
#include <string_view>
#include <vector>

#include "ferry/core/ops/op_def.h"
#include "ferry/core/ops/schema.h"

namespace ferry::ops {

struct Operator {
  const OpDef* def = nullptr;
  Schema schema;
  std::string_view family;  // As the docs title it.
};

// The rows that may serve a call. The arguments choose among them, so the
// overload in a name such as `aten::add.Scalar` plays no part.
struct Overloads {
  std::span<const Operator* const> rows;
  // The name is that of the in-place form of these rows: `aten::add_`.
  bool in_place = false;
  // The name is that of the form of these views that copies: `aten::t_copy`.
  bool copies = false;
};

// No rows if the operator is not supported. The namespace defaults to `aten`.
Overloads FindOperator(std::string_view name);

const std::vector<Operator>& AllOperators();

// The row of a node of an elaborated program; null if it is no primitive.
const Operator* FindPrimitive(std::string_view name);
// An argument of such a node by its name in the schema, or else its attribute.
const Arg& NamedArgument(const Node& primitive, std::string_view name);

// Whether `name` is that of a primitive that only decompositions call.
inline bool IsInternal(std::string_view name) {
  return name.starts_with("ferry::");
}

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_TABLE_H_
