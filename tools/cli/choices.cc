#include "ferry/tools/cli/choices.h"

#include <iterator>

#include "ferry/api/tooling.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/runtime/options.h"

namespace ferry::cli {

Words BackendChoices(const Extensions& extensions) {
  const auto names = Overrides(&extensions).BackendNames();
  return {names.begin(), names.end()};
}

Words DeviceChoices(const Extensions& /*extensions*/) {
  return {std::begin(runtime::kDeviceNames), std::end(runtime::kDeviceNames)};
}

Words TargetChoices(const Extensions& extensions) {
  Words names;
  for (const auto* target : Overrides(&extensions).targets())
    names.emplace_back(target->name);
  return names;
}

Words TaskChoices(const Extensions& /*extensions*/) {
  const auto names = models::AllTaskNames();
  return {names.begin(), names.end()};
}

}  // namespace ferry::cli
