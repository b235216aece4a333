#include "ferry/backends/onnx/coded_weight.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/table.h"

namespace ferry::onnx_backend {
namespace {

using Computed = KnownValues::Computed;
using MaybeCoded = std::optional<CodedWeight>;

bool IsByteMatrix(const Value* value) {
  return (value->dtype() == DType::kI8 || value->dtype() == DType::kU8) &&
         value->rank() > 1;
}

int64_t ElementsOf(const Value* known) {
  return Product(known->shape()).offset();
}

// The operand of a node that carries the weight, if it is one of those that
// `Extend` follows.
const Value* WeightOperand(const Node& node) {
  constexpr std::string_view kFollowed[] = {"ferry::cast", "ferry::contiguous",
                                            "ferry::copy", "ferry::permute",
                                            "ferry::sub",  "ferry::view"};
  if (node.Is("aten::mul"))
    return node.input(ElementsOf(node.input(1)) > ElementsOf(node.input(0)));
  return std::ranges::count(kFollowed, node.op) > 0 ? node.input() : nullptr;
}

// Gives the scale and the zero point one shape, of the codes' rank.
void Align(CodedWeight& weight) {
  Dims shape(weight.codes.tensor.rank(), 1);
  for (const auto* each : {&weight.scale, &weight.zero}) {
    for (int i = 1; *each && i <= (*each)->tensor.rank(); ++i)
      shape.end()[-i] =
          std::max(shape.end()[-i], (*each)->tensor.shape().end()[-i]);
  }
  for (auto* each : {&weight.scale, &weight.zero}) {
    if (*each) (*each)->tensor = (*each)->tensor.Expand(shape);
  }
}

Dims GridOf(const CodedWeight& weight) {
  if (weight.scale) return weight.scale->tensor.shape();
  return weight.zero ? weight.zero->tensor.shape()
                     : Dims(weight.codes.tensor.rank(), 1);
}

// A view keeps the form if there is one scale, or if it joins an axis that has
// scales with the next one, which then runs through a block.
bool View(const Dims& shape, CodedWeight& weight) {
  const Dims old = weight.codes.tensor.shape();
  if (shape == old) return true;
  if (!weight.codes.tensor.CanViewAs(shape)) return false;
  Dims grid = GridOf(weight);
  if (CountElements(grid) == 1) {
    grid.assign(shape.size(), 1);
    weight.block = 0;
  } else {
    if (weight.block > 0 || shape.size() + 1 != old.size()) return false;
    const int64_t axis =
        std::min<int64_t>(std::ranges::mismatch(shape, old).in1 - shape.begin(),
                          std::ssize(shape) - 1);
    Dims joined = old;
    joined[axis] *= old[axis + 1];
    joined.erase(joined.begin() + axis + 1);
    if (joined != shape || grid[axis + 1] != 1) return false;
    grid.erase(grid.begin() + axis + 1);
    weight.axis = axis;
    weight.block = grid[axis] > 1 ? old[axis + 1] : 0;
  }
  weight.codes.tensor = weight.codes.tensor.Reshape(shape);
  for (auto* each : {&weight.scale, &weight.zero}) {
    if (*each) (*each)->tensor = (*each)->tensor.Reshape(grid);
  }
  return true;
}

bool HoldsOnlyCodes(const HostTensor& numbers, DType dtype) {
  return std::ranges::all_of(numbers.ToDoubles(), [&](double number) {
    return number == std::floor(number) &&
           number >= static_cast<double>(LowestInteger(dtype)) &&
           number <= static_cast<double>(HighestInteger(dtype));
  });
}

// Makes `weight` stand for the node's result, if it can.
absl::StatusOr<bool> Extend(const KnownValues& known, const Node& node,
                            CodedWeight& weight) {
  const Value *operand = WeightOperand(node), *result = node.output();
  // A wider type holds the difference of any two bytes.
  if (node.Is("ferry::cast"))
    return !weight.scale && SizeOf(result->dtype()) > 1 &&
           !IsUnsigned(result->dtype());
  if (node.Is("ferry::view")) return View(*StaticDims(result->shape()), weight);
  if (node.Is("ferry::permute")) weight = weight.Permuted(node.arg(1).ints());
  const bool scales = node.Is("aten::mul");
  if (!scales && !node.Is("ferry::sub")) return true;
  const Value* other = node.input(node.input(0) == operand ? 1 : 0);
  if (weight.scale || weight.block > 0 || result->shape() != operand->shape() ||
      ElementsOf(other) >= ElementsOf(operand) ||
      (scales ? !IsFloat(result->dtype()) : weight.zero.has_value()))
    return false;
  FERRY_ASSIGN_OR_RETURN(Computed parameter, known.Compute(other));
  if (!scales) {
    const DType dtype = weight.codes.tensor.dtype();
    if (!HoldsOnlyCodes(parameter.tensor, dtype)) return false;
    parameter.tensor = parameter.tensor.Cast(dtype);
  }
  (scales ? weight.scale : weight.zero) = std::move(parameter);
  Align(weight);
  return true;
}

absl::StatusOr<CodedWeight> Dequantized(const KnownValues& known,
                                        const Node& node) {
  const auto integer = [&](std::string_view name) {
    return ops::NamedArgument(node, name).AsInt().value_or(0);
  };
  CodedWeight weight = {.axis = integer("axis"),
                        .block = integer("block"),
                        .bits = integer("bits")};
  FERRY_ASSIGN_OR_RETURN(weight.codes, known.Compute(node.input(0)));
  FERRY_ASSIGN_OR_RETURN(weight.scale, known.Compute(node.input(1)));
  if (node.input(2) != nullptr) {
    FERRY_ASSIGN_OR_RETURN(weight.zero, known.Compute(node.input(2)));
  }
  Align(weight);
  return weight;
}

}  // namespace

CodedWeight CodedWeight::Permuted(const Dims& order) const {
  CodedWeight moved = *this;
  moved.codes.tensor = codes.tensor.Permute(order);
  for (auto* each : {&moved.scale, &moved.zero}) {
    if (*each) (*each)->tensor = (*each)->tensor.Permute(order);
  }
  moved.axis = block > 0 ? InversePermutation(order)[axis] : 0;
  return moved;
}

absl::StatusOr<MaybeCoded> AsCodedWeight(const KnownValues& known,
                                         const Value* value) {
  if (!known.Has(value) || value->rank() < 2 || ElementsOf(value) == 0)
    return MaybeCoded();
  std::vector<const Node*> steps;
  while (!IsByteMatrix(value) && !value->DefinedBy("ferry::dequantize")) {
    steps.push_back(value->producer);
    value = WeightOperand(*value->producer);
    if (value == nullptr) return MaybeCoded();
  }
  CodedWeight weight;
  if (IsByteMatrix(value)) {
    FERRY_ASSIGN_OR_RETURN(weight.codes, known.Compute(value));
  } else {
    FERRY_ASSIGN_OR_RETURN(weight, Dequantized(known, *value->producer));
  }
  for (; !steps.empty(); steps.pop_back()) {
    FERRY_ASSIGN_OR_RETURN(const bool follows,
                           Extend(known, *steps.back(), weight));
    if (!follows) return MaybeCoded();
  }
  return MaybeCoded(std::move(weight));
}

bool FitsInNibbles(const HostTensor& bytes) {
  const int offset = IsUnsigned(bytes.dtype()) ? 0 : 8;
  // In the order of memory, which the answer does not depend on.
  Dims order = AxisRange(0, bytes.rank());
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return bytes.strides()[axis]; });
  int seen = 0;
  bytes.Permute(order).Stream([&](int64_t, std::string_view piece) {
    if (seen >= 16) return;
    uint8_t bits = 0;
    for (const char byte : piece) bits |= static_cast<uint8_t>(byte + offset);
    seen |= bits;
  });
  return seen < 16;
}

}  // namespace ferry::onnx_backend
