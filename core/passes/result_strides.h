#ifndef FERRY_CORE_PASSES_RESULT_STRIDES_H_
#define FERRY_CORE_PASSES_RESULT_STRIDES_H_

// The strides that PyTorch's CPU kernels give to the tensors that they make.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/arg.h"
#include "ferry/core/ir/type.h"
#include "ferry/core/passes/size_cases.h"

namespace ferry {

// "add" for aten::add.Tensor.
std::string_view OperatorStem(std::string_view op);

// One result of a call. It refers to no graph, so it outlives its node.
struct ResultStrides {
  enum class Rule : uint8_t {
    // Contiguous if all operands are row-major, and otherwise not known.
    kUsual,
    kUnknown,
    kContiguous,
    kUnary,
    kBinary,  // A number counts as a 0-d operand.
    kPreserved,
    kSame,   // Those of the first operand, also with gaps.
    kImage,  // Channels last if the first operand suggests that.
    kConvolution,
    kCat,
    kStack,
    kRoll,
    kDiff,
    kIndex,
    kColumnMajor,
    kGiven,
  };

  static Rule RuleOf(std::string_view op);
  // How many operands the rule looks at, from the first.
  size_t OperandsRead() const;
  // Whether the result can have elements when an operand has none.
  bool takes_empty_operands() const {
    return rule == Rule::kCat || rule == Rule::kImage;
  }
  // `operands` has the placements of those tensors.
  Placement Apply(SizeCase& c, std::span<const Placement> operands) const;

  const Arg& arg(std::string_view name) const;

  Rule rule = Rule::kUsual;
  std::string stem;
  // By the names of the schema. A tensor's place is taken by its DType, and
  // that of a number which is computed at run time by a string.
  std::vector<NamedArg> args;
  std::vector<Type> operand_types;
  DType common = DType::kUnknown;  // In which the operands meet.
  Type type;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_RESULT_STRIDES_H_
