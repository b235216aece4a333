#ifndef FERRY_CORE_PASSES_STRIDES_H_
#define FERRY_CORE_PASSES_STRIDES_H_

// The steps from which PyTorch's operators compute their strides. An *order*
// lists the axes from the outermost in memory to the innermost.

#include <optional>
#include <span>

#include "ferry/core/passes/size_cases.h"

namespace ferry {

// Row-major, or with the channels innermost.
Dims OrderOfFormat(size_t rank, bool channels_last);
// Without gaps, from the start of a storage.
Placement InOrder(const Shape& shape, const Dims& order);
Placement InFormat(const Shape& shape, bool channels_last = false);

bool IsDenseIn(SizeCase& c, const Placement& x, const Dims& order);
bool IsInFormat(SizeCase& c, const Placement& x, bool channels_last = false);
// Nothing if the elements leave gaps or overlap. Axes of size 1 stay in place.
std::optional<Dims> DenseOrder(SizeCase& c, const Placement& x);
// Whether an axis repeats its elements.
bool IsBroadcast(SizeCase& c, const Placement& x);
// Whether the strides fall, apart from those of broadcast axes.
bool IsRowMajor(SizeCase& c, const Placement& x);
// Whether layers take this for an image with its channels last.
bool SuggestsChannelsLast(SizeCase& c, const Placement& x);

// Of a copy with `torch.preserve_format`.
Placement Preserved(SizeCase& c, const Placement& x);
// Of an elementwise result. `has_scalar` tells of a further, 0-d operand.
Placement Elementwise(SizeCase& c, const Shape& shape,
                      std::span<const Placement> operands, bool has_scalar);
// Of `x.view(shape)`. Nothing where that is an error.
std::optional<Placement> Viewed(SizeCase& c, const Placement& x,
                                const Shape& shape);
Placement Expanded(SizeCase& c, const Placement& x, const Shape& shape);
Placement Unsqueezed(Placement x, int64_t axis);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_STRIDES_H_
