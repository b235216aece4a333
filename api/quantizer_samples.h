#ifndef FERRY_API_QUANTIZER_SAMPLES_H_
#define FERRY_API_QUANTIZER_SAMPLES_H_

// The data that a quantizer learns from, and that on which it is judged.

#include <string>
#include <vector>

#include "ferry/api/export.h"
#include "ferry/backends/onnx/quantize/samples.h"

namespace ferry {

// What a `Program` does not say of its origin.
struct SourceFacts {
  // Its names are then those of transformers.
  bool is_checkpoint = false;
  bool example_is_made_up = false;
  // Set for the decoder of an encoder-decoder, if only the encoder has samples.
  bool lacks_samples = false;
};

// As `Exported::Convert`.
absl::StatusOr<Exported> ConvertWithFacts(Program source,
                                          const ExportOptions& options,
                                          const SourceFacts& facts);

struct QuantizerSamples {
  // The user's, and made-up ones; perhaps none.
  std::vector<quantize::Batch> taken;
  int64_t given = 0;      // How many of those samples are the user's.
  bool are_many = false;  // See `Scheme::compensates_errors`.
  // Never empty, and never among those taken.
  std::vector<quantize::Batch> held_out;
  std::string measured_on;  // Says what those are.
  std::vector<std::string> warnings;
};

absl::StatusOr<QuantizerSamples> ChooseSamples(const Program& primitives,
                                               const ExportOptions& options,
                                               const SourceFacts& facts);

}  // namespace ferry

#endif  // FERRY_API_QUANTIZER_SAMPLES_H_
