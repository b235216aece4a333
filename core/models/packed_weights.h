#ifndef FERRY_CORE_MODELS_PACKED_WEIGHTS_H_
#define FERRY_CORE_MODELS_PACKED_WEIGHTS_H_

// The quantized layers of GPTQ and AWQ checkpoints, which pack their codes into
// words of 32 bits.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/models/config.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::models {

struct Packing {
  enum class Format : uint8_t {
    kGptq,  // Each zero point is stored as one less.
    kGptqV2,
    kAwq,
  };

  // How many neighbouring inputs share a scale, and how many such groups a
  // layer has. The last one may be short.
  int64_t GroupSize(int64_t in) const {
    return group > 0 && group < in ? group : in;
  }
  int64_t Groups(int64_t in) const { return (in - 1) / GroupSize(in) + 1; }
  // Of `qweight` and `qzeros`.
  Dims CodesShape(int64_t in, int64_t out) const;
  Dims ZerosShape(int64_t in, int64_t out) const;

  Format format = Format::kGptq;
  int bits = 4;
  int64_t group = -1;
  bool reorders = false;  // Whether each layer needs its `g_idx`.
};

// From the `quantization_config` of this folder, if that is set.
absl::StatusOr<std::optional<Packing>> ReadPacking(const Config& quantization,
                                                   const std::string& folder);

// A layer with a byte for each code.
struct UnpackedLayer {
  HostTensor codes;  // u8[out, groups * group size].
  HostTensor zeros;  // u8[out, groups].
  // The input that each column of `codes` reads, unless they are in order.
  // Columns beyond the inputs fill the last group, and must read zeros.
  std::optional<HostTensor> inputs;
};

// The tensors are i32, in the shapes that `packing` gives. `groups` may be
// null.
absl::StatusOr<UnpackedLayer> Unpack(const Packing& packing, int64_t in,
                                     int64_t out, const HostTensor& codes,
                                     const HostTensor& zeros,
                                     const HostTensor* groups);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_PACKED_WEIGHTS_H_
