#ifndef FERRY_CORE_PASSES_FLOAT32_H_
#define FERRY_CORE_PASSES_FLOAT32_H_

#include "ferry/core/ir/program.h"

namespace ferry {

// Whether the inputs or weights of a source are f64, and no input is f32.
bool IsFloat64Model(const Program& source);

// Converts a source as PyTorch's `model.float()` would: every 16-bit float
// becomes f32, and with `narrows` so does every f64. Large weights stay in
// their files.
void ConvertToFloat32(bool narrows, Program& source);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_FLOAT32_H_
