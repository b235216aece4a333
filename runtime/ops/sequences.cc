// Operators on sequences and optionals. An optional with a value is that value.
#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// Input `index` as a position in the sequence; -1 after an error.
int64_t Position(Call& c, int index, bool may_be_end) {
  const int64_t size = std::ssize(c.sequence(0)),
                highest = may_be_end ? size : size - 1;
  const int64_t position = c.Int(c.input(index), highest);
  if (position < -size || position > highest)
    c.Fail("position ", position, " is out of range for a sequence of ", size);
  return !c.ok() ? -1 : position < 0 ? position + size : position;
}

Values RunIdentity(Call& c) { return {c.value(0)}; }
Values RunSequenceEmpty(Call& /*c*/) { return {Sequence()}; }
Values RunSequenceConstruct(Call& c) { return {c.inputs()}; }
Values RunSequenceLength(Call& c) {
  return {IntScalar(std::ssize(c.sequence(0)))};
}

Values RunSequenceAt(Call& c) {
  const int64_t position = Position(c, 1, false);
  return c.ok() ? Values{c.sequence(0)[position]} : Values();
}

Values RunSequenceInsert(Call& c) {
  Sequence items = c.sequence(0);
  if (!items.empty() && items[0].dtype != c.input(1).dtype)
    return c.Fail("cannot put ", c.input(1), " in a sequence of ",
                  items[0].dtype);
  const int64_t position = Position(c, 2, true);
  if (c.ok()) items.insert(items.begin() + position, c.input(1));
  return {items};
}

Values RunSequenceErase(Call& c) {
  Sequence items = c.sequence(0);
  const int64_t position = Position(c, 1, false);
  if (c.ok()) items.erase(items.begin() + position);
  return {items};
}

Values RunConcatFromSequence(Call& c) {
  const int64_t axis = c.IntAttribute("axis");
  return {c.Flag("new_axis") ? Stack(c, c.sequence(0), axis)
                             : Concat(c, c.sequence(0), axis)};
}

Values RunSplitToSequence(Call& c) {
  const Tensor &x = c.input(0), &split = c.input(1);
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  Sequence parts =
      Split(c, x, axis,
            split.rank() == 0 ? ChunkSizes(c, x.dim(axis), c.Int(split, 1))
                              : c.Ints(split));
  if (!split.present() && !c.Flag("keepdims")) {
    for (Tensor& part : parts) part.shape = Erased(part.shape, axis);
  }
  return {parts};
}

Values RunOptionalHasElement(Call& c) {
  return {Scalar(DType::kBool,
                 std::holds_alternative<std::monostate>(c.value(0)) ? 0 : 1)};
}

Values RunOptionalGetElement(Call& c) {
  if (std::holds_alternative<std::monostate>(c.value(0)))
    return c.Fail("the optional is empty");
  return {c.value(0)};
}

constexpr Operator kSequencesOperators[] = {
    {"ConcatFromSequence", RunConcatFromSequence},
    {"Identity", RunIdentity},
    {"Optional", RunIdentity},
    {"OptionalGetElement", RunOptionalGetElement},
    {"OptionalHasElement", RunOptionalHasElement},
    {"SequenceAt", RunSequenceAt},
    {"SequenceConstruct", RunSequenceConstruct},
    {"SequenceEmpty", RunSequenceEmpty},
    {"SequenceErase", RunSequenceErase},
    {"SequenceInsert", RunSequenceInsert},
    {"SequenceLength", RunSequenceLength},
    {"SplitToSequence", RunSplitToSequence},
};

}  // namespace

Operators SequenceOperators() { return kSequencesOperators; }

}  // namespace ferry::runtime
