#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLUMNS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLUMNS_H_

// Any number of tensors, or of numbers, held in one or two tensors. ONNX's
// sequences would do, but only some runtimes have them.

#include <span>
#include <vector>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

struct Column {
  bool is_ragged() const { return !sizes.is_none(); }

  // The type of each item. The sizes in which they may differ are invalid.
  Type item;
  // Each item has its varying axes moved to the front and flattened into one,
  // along which the items are joined. With no varying axis, that is a stack.
  Arg data;
  // i64[items, varying axes], or None if there are no such axes.
  Arg sizes;
  // If it is not None, the size of every item but the last on its one varying
  // axis. That keeps the sizes of `x.split(2)` symbolic.
  Arg step;
};

Dims VaryingAxes(const Type& item);
// Of `data`, and of `sizes` if a column of such items has them.
std::vector<Type> ColumnTypes(const Type& item);

// A copy of the items. There may be none if the fixed sizes of `item` depend
// only on those of the inputs.
Column ColumnOf(Machine& machine, const Type& item, std::span<const Arg> items);
// A copy of at least one column, all with the same varying axes.
Column JoinColumns(Machine& machine, std::span<const Column> columns);
// A copy of the items at `positions`, an i64 tensor, unless they are ragged.
Column TakeFromColumn(Machine& machine, const Column& column,
                      const Arg& positions);
// Lets sizes vary in a column in which none do.
Column AsRagged(Machine& machine, const Column& column, const Type& item);

Arg CountOf(Machine& machine, const Column& column);
// These give views. Their arguments must be in range, and not negative.
Arg ItemOf(Machine& machine, const Column& column, const Arg& index);
Column RangeOf(Machine& machine, const Column& column, const Arg& first,
               const Arg& count);

// As torch.stack along the first axis, but a view.
Arg StackOf(Machine& machine, const Column& column);
// As torch.cat, but perhaps a view. None if the items' elements would have to
// be rearranged one item at a time.
Arg CatOf(Machine& machine, const Column& column, int64_t axis);

// A number, or nested lists of them, as a tensor.
Arg TensorOfNumbers(Machine& machine, const Arg& numbers, DType dtype);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLUMNS_H_
