#ifndef FERRY_RUNTIME_VERIFY_QUANTIZED_WEIGHTS_H_
#define FERRY_RUNTIME_VERIFY_QUANTIZED_WEIGHTS_H_

#include <string>
#include <vector>

#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/verify/quantized_matrix.h"

namespace ferry::verify {

// A weight that an ONNX file stores as integers of at most 8 bits.
struct QuantizedWeight {
  // The node that reads the codes: DequantizeLinear, MatMulInteger,
  // MatMulNBits, GatherBlockQuantized or Gather.
  std::string node, op;
  std::string name;  // Of the initializer that holds the codes.
  // A row is an output channel, or a row of a table.
  QuantizedMatrix matrix;
  bool is_table = false;
  // False for a MatMulInteger whose scales cannot be found. They then read 1.
  bool has_scales = true;
  std::string scales_name, zero_points_name;  // Empty if there is none.
};

// In the order of their nodes, and once for each node that reads them. This
// reads no element. Weights that are malformed are left out, as running the
// file reports them.
std::vector<QuantizedWeight> ListQuantizedWeights(ModelFile& file);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_QUANTIZED_WEIGHTS_H_
