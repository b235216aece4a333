// All the work that a device can be given. Apart from Product, a kernel either
// has `count` and computes one element per call, or has `rows` and is called by
// a team for each row.
#ifndef FERRY_RUNTIME_KERNELS_KERNEL_H_
#define FERRY_RUNTIME_KERNELS_KERNEL_H_

#include <variant>

#include "ferry/runtime/kernels/attention.h"
#include "ferry/runtime/kernels/binary.h"
#include "ferry/runtime/kernels/cast.h"
#include "ferry/runtime/kernels/fourier.h"
#include "ferry/runtime/kernels/generators.h"
#include "ferry/runtime/kernels/movement.h"
#include "ferry/runtime/kernels/product.h"
#include "ferry/runtime/kernels/quantization.h"
#include "ferry/runtime/kernels/resample.h"
#include "ferry/runtime/kernels/rotary.h"
#include "ferry/runtime/kernels/rows.h"
#include "ferry/runtime/kernels/sampling.h"
#include "ferry/runtime/kernels/sorting.h"
#include "ferry/runtime/kernels/unary.h"
#include "ferry/runtime/kernels/window.h"

namespace ferry::runtime::kernels {

using Kernel =
    std::variant<ArgReduce, Attention, Binary, Cast, Compact, Copy,
                 DeformedColumns, Dequantize, Fold, Fourier, Gather, GridSample,
                 Iota, MaxPool, Merge, Normalize, Product, Quantize, Random,
                 Reduce, Resample, RoiAlign, Rotary, Scan, Scatter, Select,
                 Softmax, SumPool, Suppress, Unary>;

template <typename K>
concept ElementKernel = requires(const K& kernel) { kernel.count; };
template <typename K>
concept RowKernel =
    !ElementKernel<K> && requires(const K& kernel) { kernel.rows.count; };

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_KERNEL_H_
