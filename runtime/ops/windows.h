// The geometry that convolution and pooling share.
#ifndef FERRY_RUNTIME_OPS_WINDOWS_H_
#define FERRY_RUNTIME_OPS_WINDOWS_H_

#include <optional>

#include "ferry/runtime/ops/call.h"

namespace ferry::runtime {

// Puts `fill` before the sizes of the spatial axes.
kernels::Point ToPoint(const Dims& sizes, int64_t fill = 1);
// The last `rank` sizes.
Dims FromPoint(const kernels::Point& point, int rank);

// Whether `x` is [batch, channel, ...] with a spatial rank that kernels take.
bool CheckImage(Compute& c, const Tensor& x);

// Reads strides, dilations, pads, auto_pad and ceil_mode, and counts the
// places.
std::optional<kernels::Window> SlidingWindow(Call& c, const Dims& image,
                                             const Dims& taps);
// The other way round, for operators that undo one: it finds the image's size.
std::optional<kernels::Window> TransposedWindow(Call& c, const Dims& places,
                                                const Dims& taps);

// Of `x` by inputs `w` and `bias`, widened. Also serves the quantized
// operators.
Tensor Convolve(Call& c, const Tensor& x, const Tensor& w, const Tensor& bias);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_WINDOWS_H_
