#ifndef FERRY_CORE_OPS_OP_DEF_H_
#define FERRY_CORE_OPS_OP_DEF_H_

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// How the `Tensor` operands of an operator are converted before its rule runs.
// Operands named `condition` or `mask` are left alone.
enum class Promote : uint8_t {
  kNone,
  kCommon,   // To their common type.
  kFloat,    // The same, but integers and booleans become f32.
  kCompare,  // As kCommon, for results that do not keep that type.
};

// Checks the arguments of a primitive, and gives the types of its outputs.
using ShapeRule = std::vector<Type> (*)(const Call&);

// Computes an operator with others. It returns a `Val`, or else an `Arg`: a
// size, a list of results, or None for no result.
class Decomposition {
 public:
  constexpr Decomposition() = default;
  template <typename Rule>
  constexpr Decomposition(Rule rule) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<std::invoke_result_t<Rule, Call>, Val>) {
      to_val_ = rule;
    } else {
      to_arg_ = rule;
    }
  }
  Arg operator()(const Call& call) const {
    return to_val_ != nullptr ? Arg(to_val_(call)) : to_arg_(call);
  }

 private:
  Val (*to_val_)(const Call&) = nullptr;
  Arg (*to_arg_)(const Call&) = nullptr;
};

// One row of the operator table. A primitive has a shape rule, and becomes a
// node of the graph; every other operator has a decomposition.
struct OpDef {
  std::string_view schema;
  // Argument lists for the tests, separated by semicolons, in the IR's text
  // form. A tensor without elements gets seeded ones.
  std::string_view samples;
  Promote promote = Promote::kNone;
  // Whether the results may share memory with the first argument.
  bool is_view = false;
  ShapeRule infer = nullptr;
  Decomposition decompose;
};

constexpr OpDef Primitive(std::string_view schema, ShapeRule infer,
                          Promote promote = Promote::kNone) {
  return {.schema = schema, .promote = promote, .infer = infer};
}

constexpr OpDef ViewPrimitive(std::string_view schema, ShapeRule infer) {
  return {.schema = schema, .is_view = true, .infer = infer};
}

constexpr OpDef Composite(std::string_view schema, std::string_view samples,
                          Decomposition rule) {
  return {.schema = schema, .samples = samples, .decompose = rule};
}

constexpr OpDef View(std::string_view schema, std::string_view samples,
                     Decomposition rule) {
  return {schema, samples, Promote::kNone, true, nullptr, rule};
}

// A composite on promoted operands. As in PyTorch's kernels, 16-bit floats are
// computed in f32 and rounded once, at the end.
constexpr OpDef Arithmetic(Promote promote, std::string_view schema,
                           std::string_view samples, Decomposition rule) {
  return {schema, samples, promote, false, nullptr, rule};
}

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_OP_DEF_H_
