// Lays out a product's b where that is quantized.
#ifndef FERRY_RUNTIME_CPU_CODE_PACKING_H_
#define FERRY_RUNTIME_CPU_CODE_PACKING_H_

#include <cstdint>
#include <optional>

#include "ferry/runtime/cpu/blocks.h"
#include "ferry/runtime/kernels/product.h"

namespace ferry::runtime {

// As `PackBlock` and `SourceOfBlock`; the block is decoded to floats.
void DecodeBlock(const ProductRoutines& routines,
                 const kernels::Product& product, Block block, float* packed);
MemoryRows SourceOfCodes(const kernels::Product& product, Block block);

// All of b as panels of a `CodeProduct`, which follow each other.
struct CodePanels {
  // Nothing if a scale changes within a word, or within a block of depth.
  static std::optional<CodePanels> Of(const ProductRoutines& routines,
                                      const kernels::Product& product);

  // How many words of a panel come before this row of b.
  int64_t WordsBefore(int64_t row) const {
    return (2 * kernels::CeilDivide(row, group) + row / per_word) * width;
  }
  void Pack(const kernels::Product& product, int64_t panel,
            uint32_t* words) const;

  int64_t width, group, per_word;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_CODE_PACKING_H_
