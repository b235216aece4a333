#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_NESTED_TENSOR_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_NESTED_TENSOR_H_

// A graph has no nested tensors. One is therefore an object that holds its
// components padded to one shape, and masks that tell where they end.

#include <cstdint>
#include <vector>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

struct NestedTensor {
  int64_t rank() const { return std::ssize(inside); }

  Arg values;  // [component, ...]. The padding may hold anything.
  // For each axis: None if the components agree on it, or else a mask
  // [component, position].
  std::vector<Arg> inside;
  // Whether each axis is no longer than its longest component.
  bool is_tight = true;
  // None, or a 0-d flag. Where that is false, PyTorch has a plain tensor
  // instead, and the mask only hides keys from attention.
  Arg is_nested;
};

Datum NewNested(Machine& machine, const NestedTensor& tensor);
// Fails unless `datum` is a nested tensor.
NestedTensor PartsOfNested(Machine& machine, const Datum& datum);

NestedTensor NestedFromList(Machine& machine, const std::vector<Arg>& tensors);
// The mask `inside` with the length of each row kept, and no gaps.
Arg LeftAligned(Machine& machine, const Arg& inside);

// The values, with `fill` in the padding of one axis, or of all.
Arg PaddedWith(Machine& machine, const NestedTensor& tensor, const Arg& fill,
               int64_t axis);
Arg PaddedWith(Machine& machine, NestedTensor tensor, const Arg& fill);
// A view without the padding that all components have.
NestedTensor Tightened(Machine& machine, NestedTensor tensor);
// Pads each axis at its end, up to these sizes.
Arg PaddedTo(Machine& machine, const Arg& tensor, const std::vector<Arg>& sizes,
             const Arg& fill = 0);
// A view of one component.
Arg ComponentOf(Machine& machine, const NestedTensor& tensor, const Arg& index);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_NESTED_TENSOR_H_
