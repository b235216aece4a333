#ifndef FERRY_API_CHECKPOINT_SAMPLES_H_
#define FERRY_API_CHECKPOINT_SAMPLES_H_

// Calibration samples for a checkpoint are what its tokenizer or processor
// gives. Its graphs take more.

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/core/models/checkpoint.h"

namespace ferry {

bool IsCache(const Value& input);

// Adds what transformers assumes for the inputs that `samples` lack: no
// padding, one token type, positions that count the tokens, and an empty cache.
TensorFile WithUsualInputs(TensorFile samples, const Program& graph);

// The samples for each graph. The decoder of an encoder-decoder gets none,
// unless there are `decoder_input_ids`.
absl::StatusOr<std::vector<std::optional<TensorFile>>> SamplesByGraph(
    const TensorFile& samples, const models::Checkpoint& checkpoint);

}  // namespace ferry

#endif  // FERRY_API_CHECKPOINT_SAMPLES_H_
