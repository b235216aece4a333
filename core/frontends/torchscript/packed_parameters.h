#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_PACKED_PARAMETERS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_PACKED_PARAMETERS_H_

// A quantized layer keeps its weights in an object of one of PyTorch's C++
// classes. Here such an object holds only its saved state, which is checked
// when an operator reads it. On an error, the readers give nothing.

#include <cstdint>
#include <optional>
#include <string_view>

#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {

bool IsPackedClass(std::string_view type);

struct PackedLayer {
  bool is_half() const { return weight.dtype() == DType::kF16; }

  // Codes; or f16 values, without scales.
  HostTensor weight;
  // Of types f32 and i64. Both are 0-d, or run along `axis`.
  HostTensor scales, zero_points;
  int64_t axis = 0;
  std::optional<HostTensor> bias;

  // Of a convolution.
  Dims stride, padding, dilation, output_padding;
  int64_t groups = 1;
  bool transposed = false;
};

// One direction of one recurrent layer.
struct PackedCell {
  PackedLayer from_input, from_state;
  bool reduce_range = false;
};

// A row of the embedding is codes * scale + offset.
struct PackedTable {
  HostTensor codes;
  HostTensor scales, offsets;  // f32[rows, 1].
  int bits = 8;
};

std::optional<PackedLayer> ReadLinear(Machine& machine, const Datum& packed);
std::optional<PackedLayer> ReadConvolution(Machine& machine,
                                           const Datum& packed,
                                           int64_t spatial_axes);
std::optional<PackedCell> ReadCell(Machine& machine, const Datum& packed);
std::optional<PackedTable> ReadTable(Machine& machine, const Datum& packed);

// These take the arguments of the operators that pack.
Datum PackLinear(Machine& machine, const Arguments& args);
Datum PackConvolution(Machine& machine, const Arguments& args,
                      int64_t spatial_axes, bool transposed);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_PACKED_PARAMETERS_H_
