#include "ferry/runtime/device_names.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/runtime/options.h"

namespace ferry::runtime {

std::optional<int> GpuOrdinal(std::string_view device) {
  int ordinal = 0;
  if (device == "cuda" || (absl::ConsumePrefix(&device, "cuda:") &&
                           absl::SimpleAtoi(device, &ordinal) && ordinal >= 0))
    return ordinal;
  return std::nullopt;
}

bool IsDeviceName(std::string_view device) {
  return std::ranges::count(kDeviceNames, device) > 0 || GpuOrdinal(device);
}

std::string DeviceChoices() {
  return absl::StrJoin(kDeviceNames, ", ") + ", cuda:N";
}

}  // namespace ferry::runtime
