#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_SMOOTHING_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_SMOOTHING_H_

#include <span>

#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/statistics.h"

namespace ferry::quantize {

struct SmoothedInput {
  Smoothing smoothing;
  // The squared error that rounding the input adds to an output, relative to
  // that.
  double noise = 0;
};

// Moves the large channels of an input into the weights of the layers that
// share it, as SmoothQuant (Xiao et al., 2023) and AWQ (Lin et al., 2024) do,
// or keeps the largest few in f32, as LLM.int8() (Dettmers et al., 2022) does.
// Each must lower the expected error by more than it costs in time. With
// `is_free`, a norm can take in the division.
SmoothedInput ChooseSmoothing(std::span<const Layer* const> layers,
                              const Format& format,
                              const InputStatistics& inputs, bool is_free);

// The operands of the norm that gives `input` which can be divided in its
// place, if exactly `uses` nodes read it.
std::vector<size_t> OperandsToDivide(const Network& network, const Value* input,
                                     int uses);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_SMOOTHING_H_
