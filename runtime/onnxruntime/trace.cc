#include "ferry/runtime/onnxruntime/trace.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/json.h"

namespace ferry::runtime {

absl::StatusOr<OperatorTotals> ReadTrace(std::string_view text) {
  FERRY_ASSIGN_OR_RETURN(const JsonDocument trace, JsonDocument::Parse(text));
  struct Event {
    int64_t start, length;  // In microseconds.
  };
  // Events are listed as they end, so those inside a node come right before it.
  std::vector<Event> outermost;
  OperatorTotals totals;
  for (const Json& item : trace.root().items()) {
    const std::string_view name = item["name"].text();
    if (name == "model_run") {
      ++totals.runs;
      outermost.clear();
    }
    if (totals.runs == 0 || !name.ends_with("_kernel_time")) continue;
    const Event event = {item["ts"].AsInt().value_or(0),
                         item["dur"].AsInt().value_or(0)};
    int64_t own = event.length;
    for (; !outermost.empty() && outermost.back().start >= event.start;
         outermost.pop_back())
      own -= outermost.back().length;
    outermost.push_back(event);
    totals.Add(item["args"]["op_name"].text(), 1,
               static_cast<double>(std::max<int64_t>(own, 0)) / 1e6);
  }
  --totals.runs;
  return totals;
}

}  // namespace ferry::runtime
