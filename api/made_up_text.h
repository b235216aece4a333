#ifndef FERRY_API_MADE_UP_TEXT_H_
#define FERRY_API_MADE_UP_TEXT_H_

// Text for a checkpoint, whose own example is too short to learn from.

#include <string>
#include <vector>

#include "ferry/backends/onnx/quantize/samples.h"

namespace ferry {

struct MadeUpText {
  // One sequence in each. None unless the graph takes just text.
  std::vector<quantize::Batch> batches;
  // Whether the model wrote it, as a small decoder does. If not, it is random.
  bool is_generated = false;
  // Whether it is enough to learn correlations from.
  bool is_long = false;
};

MadeUpText MakeUpText(const Program& graph, bool may_generate);

}  // namespace ferry

#endif  // FERRY_API_MADE_UP_TEXT_H_
